"""Keep the guests' profiles between audits, so that each reads only the hours that are new."""

import msgspec

from trimtab.load.profiles import profiles_by_guest
from trimtab.model.snapshot import Profile, Snapshot
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, get_document, pack, put_document

Profiles = dict[str, tuple[Profile, ...]]  # By the guest's id.


def kept_profiles(store: Store) -> Profiles:
    with store.reading() as session:
        document = get_document(session, CLOUD, "profiles")
    return msgspec.json.decode(document or b"{}", type=Profiles)


def keep_profiles(store: Store, snapshot: Snapshot, kept: Profiles) -> None:
    """Those of guests that are gone are dropped, unless a down cell may have hidden them."""
    profiles = (kept if snapshot.unread_hosts else {}) | profiles_by_guest(snapshot.instances)
    if any(kept.get(ident) != own for ident, own in profiles.items()):
        packed = pack(profiles)
        with store.writing() as session:
            put_document(session, CLOUD, "profiles", packed)
