apiVersion: v2
name: turboroom
description: High-priority cores for pods, and a planner of capacity buffers
version: 0.1.0
appVersion: 0.1.0
