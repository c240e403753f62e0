"""`thermodynamo demo`."""

from contextlib import closing

import click

_STORY = """\
Open the dashboard at {url}

A shop is writing orders, and nine in ten have the status NEW, which is the key of the index
by_status. Time runs {speed} times as fast, and partitions have a hundredth of DynamoDB's caps.

  At once     the index's one partition cannot keep up, and a backlog grows.
  After 8 s   the backlog fills its buffer, and writes to the table are throttled.
  After 20 s  the partition splits. That helps until the index has spent its burst.

Press Apply beside the recommended fix, at any time, and watch it recover. Ctrl-C stops the demo."""


@click.command(context_settings={"show_default": True})
@click.option("--port", default=8000, type=click.IntRange(0, 65535), help="0 takes any free port.")
def demo(port: int) -> None:
    """Serve with a hot workload playing, to watch on the dashboard."""
    # Imported here so that the other commands start quickly.
    import logging

    from thermodynamo.cli.server.demo_shop import SPEED, Shop
    from thermodynamo.wire.access.browsers import BrowserPolicy
    from thermodynamo.wire.service import Service
    from thermodynamo.wire.transport import server

    # The log's warnings of throttling advise options that only `serve` has.
    logging.basicConfig(level=logging.ERROR)
    with server.listen("127.0.0.1", port, loopback_only=True) as listener:
        shop = Shop()

        def begin() -> None:
            click.echo(_STORY.format(url=server.url_of(listener), speed=SPEED))
            shop.keep_playing()

        with closing(shop.db):
            service = Service(shop.db, shop.clock, server.soon)
            server.serve(listener, service, BrowserPolicy(), begin)
