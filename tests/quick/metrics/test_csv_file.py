import gzip
import random
import time
from datetime import UTC, datetime, timedelta, timezone

import pytest
from msgspec.structs import astuple

from tests.support.loads import cloud_of, means
from trimtab.config.settings import Settings
from trimtab.errors import InputError, MetricsError
from trimtab.metrics.sources import open_source
from trimtab.metrics.usage import with_usage
from trimtab.model.snapshot import Usage

WEB, DB = (f"056dba3d-0000-4000-8000-00000000000{n}" for n in (1, 2))
CLOUD = cloud_of({WEB: 2, DB: 4, "t1": 1, "t2": 1}, ["web é", "db", "twin", "twin"])
HEADER = "timestamp,instance,cpu_percent,ram_mb\n"
EARLY, LATE = "2026-01-13T23:55:00+00:00", "2026-01-14T00:00:00+00:00"
CLEAN = f"""{HEADER}{EARLY},{WEB},90.5,1024
{EARLY},{DB},5,2048
{LATE},{WEB},41.5,3072
{LATE},{DB},7.25,
"""
EXPECTED = [Usage(41.5, 3072, 90.5, 3072), Usage(7.25, None, 7.25), Usage(), Usage()]


@pytest.fixture
def read(tmp_path):
    def read(data, name="loads.csv", **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return with_usage(CLOUD, open_source(Settings(), csv=tmp_path / name), **options)

    return read


def usages(snapshot):
    """Means and peaks. test_usage.py has the rest of the arithmetic."""
    return [Usage(*astuple(guest.usage)[:4]) for guest in snapshot.instances]


def headed(header):
    return CLEAN.replace(HEADER, header + "\n")


FORMS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").replace(WEB, "web é").encode("utf-16"),
    "decomposed accents": CLEAN.replace(WEB, "web e\u0301"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("3072", "3.072"),
    "thousands": CLEAN.replace("3072", '"3,072"').replace("1024", "1 024"),
    "units": CLEAN.replace("41.5", "41.5 %").replace("3072", "3 GiB"),
    "gigabytes": headed("time,vm,CPU %,Memory (GiB)")
    .replace("3072", "3")
    .replace("1024", "1")
    .replace("2048", "2"),
    "spaced header": headed(" Timestamp (UTC), Instance ID , CPU Percent,RAM [MB]"),
    "camel header": headed("TimeStamp,InstanceId,CpuPercent,RamMb"),
    "titles": "sep=,\nLoads, by time\n\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n# A note\n"),
    "joined files": CLEAN + CLEAN,
    "unsorted": HEADER + "".join(reversed(CLEAN.splitlines(keepends=True)[1:])),
    "short row": CLEAN.replace("7.25,", "7.25"),
    "null": CLEAN.replace("7.25,", "7.25,N/A"),
    "upper-case ids": CLEAN.replace(WEB, WEB.upper()),
    "date and time": CLEAN.replace("timestamp", "date,time").replace("T", ","),
    "grafana": f'"Time","web é","db","web é memory","mem{{resource=""{DB}""}}"\n'
    f"{EARLY},90.5%,5%,1 GiB,2 GiB\n{LATE},41.5%,7.25%,3 GiB,\n",
    "old grafana": f"Series;Time;Value\ncpu: db;{EARLY};5\ncpu: db;{LATE};7.25\n"
    f"{WEB} CPU;{EARLY};90.5\n{WEB} CPU;{LATE};41.5\n"
    f"web é - RAM;{EARLY};1024\nweb é - RAM;{LATE};3072\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_file(read, form):
    assert usages(read(FORMS[form])) == EXPECTED


@pytest.mark.parametrize(
    "spell",
    [
        lambda at: f"{at.timestamp():.0f}",
        lambda at: f"{at.timestamp() * 1000:.0f}",
        lambda at: f"{at.timestamp() / 86400 + 25569:.6f}",
        lambda at: at.astimezone(timezone(timedelta(hours=at.minute % 7))).isoformat(),
        lambda at: f"{at:%Y/%m/%d %H:%M}",
        lambda at: f"{at:%d/%m/%Y %H:%M}",
        lambda at: f"{at:%m/%d/%y %I:%M %p}",
        lambda at: f"{at:%d.%m.%Y %H:%M:%S}",
        lambda at: f'"{at:%a, %d %b %Y %H:%M:%S} GMT"',
        lambda at: f"{at + timedelta(hours=1):%b %d %Y %H:%M:%S} GMT+0100",
    ],
)
def test_spellings_of_time(read, spell):
    text = CLEAN
    for stamp in (EARLY, LATE):
        text = text.replace(stamp, spell(datetime.fromisoformat(stamp)))
    result = read(text)
    assert usages(result) == EXPECTED
    assert "2026-01-14 00:00 UTC" in result.warnings[0]


def test_one_day_needs_no_order_of_day_and_month(read):
    assert means(read(HEADER + "01/05/2026 10:05,db,2\n01/05/2026 10:00,db,1"))[1] == (2, None)


def test_the_period_ends_at_the_files_newest_sample(read):
    assert means(read(CLEAN, period=301))[:2] == [(66, 2048), (6.12, 2048)]


@pytest.mark.parametrize(("age", "words"), [(60, []), (7200, ["is old"]), (-7200, ["future"])])
def test_a_file_of_another_time_is_pointed_out(read, age, words):
    warnings = read(f"{HEADER}{time.time() - age},db,5,100").warnings
    assert [word in note for word, note in zip(words, warnings, strict=True)] == [True] * len(words)


def test_names_of_no_guest_or_of_several_are_pointed_out(read):
    result = read(CLEAN + f"{LATE},twin,5,5\n{LATE},gone\x1b,5,5\n")
    assert usages(result) == EXPECTED
    assert "('twin') that several guests share" in result.warnings[1]
    assert r"('gone\x1b') that no guest" in result.warnings[2]
    with pytest.raises(MetricsError, match=r"'gone'.*none is a guest's id"):
        read(f"{HEADER}{LATE},gone,5,5")


def test_bare_numbers_for_each_guest_are_the_metric_that_is_needed(read):
    text = f"Time,db,{WEB}\n1767571200000,12,\n"
    result = read(text, needs=("cpu",))
    assert means(result)[:2] == [(None, None), (12, None)]
    assert "is read as CPU" in result.warnings[1]
    with pytest.raises(InputError, match="whether 'db' is CPU or RAM"):
        read(text)


def test_a_guest_that_moved_may_have_two_columns(read):
    text = f"Time,db,db,{WEB}\n{LATE},5,12,30\n"
    assert means(read(text, needs=("cpu",)))[:2] == [(30, None), (12, None)]


@pytest.mark.parametrize("name", ["server", "vm", "Instance"])
def test_a_guest_may_be_named_like_a_column(tmp_path, name):
    (path := tmp_path / "loads.csv").write_text(f"Time,{name},db\n{LATE},5%,12%\n")
    cloud = cloud_of({WEB: 2, DB: 4}, [name, "db"])
    assert means(with_usage(cloud, open_source(Settings(), csv=path))) == [(5, None), (12, None)]


def test_a_file_for_one_guest_is_named_after_it(read):
    text = (
        "Timestamp [ms];\tCPU cores;\tCPU usage [MHZ];\tCPU usage [%];\t"
        "Memory capacity provisioned [KB];\tMemory usage [KB]\n"
        "1376314846;\t4;\t10912.03;\t103.2;\t6.7108864E7;\t2097152.0\n"
    )
    assert means(read(text, "db.csv"))[1] == (100, 2048)
    with pytest.raises(InputError, match="nor the file is named after a guest"):
        read(text)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        (HEADER, "no row below it"),
        ("1,2,3\n", "no header"),
        (b"PK\x03\x04", "save it as CSV"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be read"),
        (CLEAN.replace(WEB, "web é").encode("cp1252"), "line 2: .*not UTF-8"),
        (headed("timestmap,instance,cpu_percent,ram_mb"), "Did you mean 'timestamp'"),
        (headed("timestamp,instanse,cpu_percent,ram_mb"), "Did you mean 'instance'"),
        (headed("timestamp,instance,cpu_precent,ram_mb"), "Did you mean 'cpu_percent'"),
        (headed("timestamp,instance,cpu,cpu_percent"), "keep one"),
        ('"timestamp","granularity","value"\n', "read Gnocchi itself"),
        (f"time,vm,Metric,value\n{LATE},db,cpu,5%\n{LATE},db,mem,95%", "line 1.*'Metric' may mix"),
        (f"Time,db,db\n{LATE},5%,95%", "both 'db' and 'db' could be one guest's use of CPU"),
        (f"Time,db cpu,disk {DB}\n{LATE},5%,95%", "both 'db cpu' and 'disk 056"),
        (CLEAN.replace("7.25", "7,25"), "line 5: the row has 5 cells"),
        (CLEAN.replace("7.25", "high"), "line 5: column 'cpu_percent': 'high' is not a number"),
        (CLEAN.replace("7.25", "1.2.3"), "line 5.*not a number"),
        (CLEAN.replace("3072", "75%"), "line 4.*RAM must be in"),
        (CLEAN.replace("7.25", '"7'), "line 5: not CSV"),
        (CLEAN + ",db,1,1", "line 6: the row has no time"),
        (CLEAN + LATE, "line 6: the row names no instance"),
        (HEADER.replace(",", ";") + f"{LATE};db;5;3.072", "line 2.*thousands or decimals"),
        (HEADER + "12:05,db,1,1", "line 2: '12:05' is not a date"),
        (HEADER + "300,db,1,1", "'300' is not a date"),
        (HEADER + "1.76757E+12,db,1,1", "rounded by a spreadsheet"),
        (HEADER + "2026-01-05 10:00 EST,db,1,1", "not the offset"),
        (HEADER + "01/05/2026 10:00,db,1,1\n02/05/2026 10:00,db,1,1", "day or its month first"),
        (HEADER + "13/05/2026 10:00,db,1,1\n05/13/2026 10:00,db,1,1", "line 3.*month first"),
    ],
)
def test_mistakes_are_named(read, data, message):
    with pytest.raises(InputError, match=rf"loads\.csv.*{message}"):
        read(data)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"none\.csv: cannot be read"):
        with_usage(CLOUD, open_source(Settings(), csv=tmp_path / "none.csv"))


def test_a_long_file_in_any_order_keeps_only_its_last_hour(read):
    start = datetime(2026, 1, 5, tzinfo=UTC)
    rows = [f"{start + timedelta(minutes=5 * n)},db,{(299 - n) % 100},1\n" for n in range(300)]
    for _ in range(3):
        assert usages(read(HEADER + "".join(rows), period=900))[1] == Usage(1, 1, 11, 1)
        random.Random(1).shuffle(rows)


def test_damaged_files_are_read_or_refused_but_never_crash(read):
    chance, refused = random.Random(1), 0
    texts = [form for form in FORMS.values() if isinstance(form, str)]
    for _ in range(600):
        text = list(chance.choice(texts))
        for _ in range(2):
            text[chance.randrange(len(text))] = chance.choice("\n\0 ,;\t\"'-+/:.%e09²")
        try:
            read("".join(text))
        except (InputError, MetricsError):
            refused += 1
    assert 100 < refused < 550


def test_a_mistyped_year_does_not_hide_the_true_samples(read):
    with pytest.raises(InputError, match="dated 2262-01-14"):
        read(f"{CLEAN}2262-01-14T00:00:00+00:00,{DB},1,1\n")
