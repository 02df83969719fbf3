"""`python -m PACKAGE`, which starts the server."""

import argparse
from collections.abc import Callable

from textspar.shipping.runtime.model import Model

_LOCAL = ("127.0.0.1", "localhost")
_CONNECTIONS = 256


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def main(name: str, load: Callable[[int | None], Model]) -> None:
    parser = argparse.ArgumentParser(
        f"python -m {name}",
        description='Serve the model: POST {"inputs": ["a text"]} to /, or GET /health.',
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--host", default=_LOCAL[0], help="the address to listen on; the server has no log-in or TLS")
    parser.add_argument("--port", type=_positive, default=8000, help="the port to listen on")
    parser.add_argument("--threads", type=_positive, help="threads for a transformer; with None, one for each core")
    parser.add_argument("--max-bytes", type=_positive, default=4_000_000, help="the largest request")
    parser.add_argument("--max-texts", type=_positive, default=256, help="the most texts in a request")
    parser.add_argument("--max-characters", type=_positive, default=100_000, help="the longest text")
    given = parser.parse_args()
    if given.port > 65_535:
        parser.error(f"--port can be 65535 at most, not {given.port}")
    try:
        import uvicorn

        from textspar.shipping.runtime.server import Limits, application
    except ModuleNotFoundError as error:
        parser.exit(2, f"error: {error.name} is missing. Install the wheel with its extra: pip install 'FILE[serve]'\n")
    limits = Limits(given.max_bytes, given.max_texts, given.max_characters)
    model = load(given.threads)
    model.read(["w\N{CYRILLIC SMALL LETTER A}rm up"])  # layers open their tables on first use
    app = application(model, limits, _LOCAL if given.host in _LOCAL else ["*"])
    uvicorn.run(app, host=given.host, port=given.port, limit_concurrency=_CONNECTIONS, access_log=False)
