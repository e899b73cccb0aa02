"""`jevloop list`."""


def command() -> None:
    """Show the environments, planners, selectors and studies that are installed."""
    from jevloop.cli.inventory import inventory

    print(inventory())
