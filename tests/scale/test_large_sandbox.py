import subprocess

from tests.support.lab import BIN, HOST
from tests.support.sandbox import Client, cloud_of, environment_for, sandbox_process
from trimtab.demo.generate import generate_cloud
from trimtab.formats.files import read_snapshot, write_json


def test_five_thousand_hosts_read_back_as_they_were_given(tmp_path):
    given = generate_cloud(5000)
    write_json(tmp_path / "given.json", given)
    with sandbox_process(tmp_path / "given.json") as variables:
        command = [BIN / "trimtab", "snapshot", "-o", tmp_path / "read.json"]
        subprocess.run(command, env=environment_for(variables), check=True)
        nova = Client(variables)
        host = nova.server(nova.boot("new", flavor="fast.c1m2"))[HOST]
    read, expected = cloud_of(read_snapshot(tmp_path / "read.json")), cloud_of(given)
    assert [part for part in expected if read[part] != expected[part]] == []
    assert host in expected["aggregates"]["fast"][0]
