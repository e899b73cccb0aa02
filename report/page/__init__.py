"""The report as one HTML file that needs no network."""

from jevloop.report.page.render import render_page

__all__ = ["render_page"]
