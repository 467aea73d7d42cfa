"""clouds.yaml, the OS_* variables, regions, application credentials and private CAs."""

import ssl
from contextlib import closing

import pytest

from tests.quick.cloud.canned import CannedCloud, refusing
from tests.support.certificates import self_signed
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.reader import read_cloud
from trimtab.errors import CloudError, InputError


def test_variables_alone(canned, monkeypatch):
    values = {"AUTH_URL": f"{canned.url}/v3", "USER_ID": "me", "PASSWORD": "x", "PROJECT_ID": "p"}
    for name, value in values.items():
        monkeypatch.setenv(f"OS_{name}", value)
    assert len(read_cloud(connect()).hosts) == 3
    assert canned.logins[0]["identity"]["password"]["user"] == {"id": "me", "password": "x"}


def test_os_cloud_names_the_cloud_and_os_password_completes_it(canned, clouds_yaml, monkeypatch):
    clouds_yaml(
        canned.url, auth={"auth_url": f"{canned.url}/v3", "user_id": "u", "project_id": "p"}
    )
    monkeypatch.setenv("OS_CLOUD", "test")
    with pytest.raises(InputError, match="password is missing"):
        connect()
    monkeypatch.setenv("OS_PASSWORD", "typed")
    assert connect().identity.name == "test"
    assert canned.logins[0]["identity"]["password"]["user"]["password"] == "typed"


def test_an_application_credential(canned, clouds_yaml):
    auth = {"application_credential_id": "app", "application_credential_secret": "x"}
    auth["auth_url"] = f"{canned.url}/v3"
    clouds_yaml(canned.url, auth_type="v3applicationcredential", auth=auth)
    assert len(read_cloud(connect("test")).hosts) == 3
    assert canned.logins[0]["identity"]["application_credential"] == {"id": "app", "secret": "x"}


def test_regions(canned, clouds_yaml, read, monkeypatch):
    def regions_called():
        return {call.split("/")[1] for call in canned.calls}

    canned.regions = ["One", "Two"]
    first = read()
    assert regions_called() == {"One"}
    clouds_yaml(canned.url, regions=["Two", "One", "Three"])
    assert read().cloud.id != first.cloud.id
    assert regions_called() == {"Two"}
    monkeypatch.setenv("OS_REGION_NAME", "One")
    assert read().cloud == first.cloud
    monkeypatch.setenv("OS_REGION_NAME", "Three")
    with pytest.raises(CloudError, match=r"no public endpoint for Nova .* in region 'Three'"):
        read()


def test_a_private_ca(clouds_yaml, tmp_path, monkeypatch):
    ca, key_file = self_signed(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(ca, key_file)
    with closing(CannedCloud(tls)) as cloud:
        cloud.add_host("a")
        clouds_yaml(cloud.url)
        with pytest.raises(CloudError, match=r"TLS: certificate verify failed.*set cacert"):
            connect("test", retry_waits=())
        clouds_yaml(cloud.url, cacert=str(ca))
        assert len(read_cloud(connect("test")).hosts) == 1
        clouds_yaml(cloud.url)
        monkeypatch.setenv("OS_CACERT", str(ca))
        assert len(read_cloud(connect("test")).hosts) == 1
        monkeypatch.setenv("OS_CACERT", str(tmp_path / "absent.pem"))
        with pytest.raises(InputError, match=r"cacert: there is no file .*absent\.pem"):
            connect("test")


def test_a_wrong_password(canned):
    canned.before = refusing("auth/tokens", 401)
    with pytest.raises(CloudError, match=r"^Keystone: logging in .* 401.*check the credentials"):
        connect("test")


def test_a_cloud_that_has_stopped(canned):
    canned.close()
    with pytest.raises(CloudError, match=r"^Keystone: .*cannot connect: Connection refused"):
        connect("test", retry_waits=())


def test_a_missing_service(canned, read):
    canned.service_types.remove("placement")
    with pytest.raises(CloudError, match="no public endpoint for Placement"):
        read()


@pytest.mark.parametrize(
    ("name", "message"), [("tset", "Did you mean 'test'"), (None, "no cloud is named")]
)
def test_an_unknown_cloud(canned, name, message):
    with pytest.raises(InputError, match=message):
        connect(name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('clouds:\n  test:\n    password: "s3cret\n', r"clouds\.yaml: line \d+.*not valid YAML"),
        ("- s3cret", "expected `clouds:`"),
        ("clouds:\n  test:\n    auth: s3cret\n", "cloud 'test'"),
        ("clouds:\n  test:\n    auth_type: nonsense\n", "cloud 'test'"),
        ("", "unknown cloud 'test': .* has none"),
    ],
)
def test_a_bad_file_is_named_and_its_secrets_are_not(canned, clouds_yaml, text, message):
    clouds_yaml(canned.url).write_text(text)
    with pytest.raises(InputError, match=message) as raised:
        connect("test")
    assert "s3cret" not in str(raised.value)
