from tests.support.browser import chromium, visit  # noqa: F401
from tests.support.console import demo  # noqa: F401
