"""Sessions, kept in the database so that every worker and instance knows them.

The browser's cookie is a random secret. The row's name, the key that seals Keystone's token and the
forms' CSRF value are each derived from it. So neither the database nor a page gives a token away,
and there is no key to configure.
"""

import hmac
import re
import secrets
from datetime import datetime

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import delete

from trimtab.service.store.columns import now
from trimtab.service.store.database import Store
from trimtab.service.store.tables import Login

_NONCE_BYTES = 12


class Cookie:
    """A browser's session cookie."""

    def __init__(self, sent: str = "") -> None:
        """A new one, unless the browser sent one that could be ours."""
        self.is_new = not re.fullmatch(r"[0-9a-f]{64}", sent)
        self.secret = secrets.token_hex(32) if self.is_new else sent

    @property
    def csrf(self) -> str:
        return self.derived("csrf").hex()

    def signed(self, csrf: str) -> bool:
        return hmac.compare_digest(self.csrf.encode(), csrf.encode(errors="replace"))

    def derived(self, purpose: str) -> bytes:
        return hmac.digest(self.secret.encode(), purpose.encode(), "sha256")


def begin_login(store: Store, token: str, expires_at: datetime) -> Cookie:
    """Always under a new cookie: someone else may know the one from before."""
    cookie, nonce = Cookie(), secrets.token_bytes(_NONCE_BYTES)
    sealed = nonce + AESGCM(cookie.derived("seal")).encrypt(nonce, token.encode(), None)
    store.add(Login(digest=_digest(cookie), sealed_token=sealed, expires_at=expires_at))
    return cookie


def token_of(store: Store, cookie: Cookie) -> str | None:
    if not (rows := store.find(Login, Login.digest == _digest(cookie), Login.expires_at > now())):
        return None
    nonce, sealed = rows[0].sealed_token[:_NONCE_BYTES], rows[0].sealed_token[_NONCE_BYTES:]
    try:
        return AESGCM(cookie.derived("seal")).decrypt(nonce, sealed, None).decode()
    except InvalidTag:
        return None


def end_login(store: Store, cookie: Cookie) -> None:
    with store.writing() as session:
        session.execute(delete(Login).where(Login.digest == _digest(cookie)))


def _digest(cookie: Cookie) -> str:
    return cookie.derived("row").hex()
