"""The Notes page, whose text is all in the templates."""

from jaxcore.export.page import Build, Page


def page(_build: Build) -> Page:
    return Page("Notes")
