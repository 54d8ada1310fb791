"""What a person does in the viewer."""

import re

from playwright.sync_api import expect

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def visit(page, server, route=""):
    page.goto(f"{server.url}/#{route}")
    expect(page.locator("#live")).to_have_text("Live")
    return page.locator("#panel")


def search(page, text):
    page.keyboard.press("/")
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def follow(within, name):
    within.get_by_role("link", name=name).first.click()


def expect_in_view(page, count):
    expect(page.locator("#shown")).to_have_text(re.compile(f"^{count:,} objects? in view"))
