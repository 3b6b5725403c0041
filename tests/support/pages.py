"""Helpers for driving the pages."""

import re

from playwright.sync_api import expect


def control(page, label):
    return page.get_by_label(re.compile(rf"^{label}( \(.*\))?$"))


def settled(page):
    page.wait_for_selector('#results[aria-busy="false"] #outcome:not(.stale)')
    return page


def figures(page):
    return page.locator(".figure").all_inner_texts()


def link_after(page, action, words=""):
    """The page's link, once it shows these words."""
    action()
    expect(settled(page).locator("#context")).to_contain_text(words)
    page.click("#copy-link")
    expect(page.locator("#copy-link")).to_have_text("Copied")
    expect(page.locator("#copy-link")).to_have_text("Copy link")
    return page.url
