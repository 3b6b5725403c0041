"""Answers a question: chooses the model, searches, and has the result analysed."""
