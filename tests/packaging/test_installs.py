"""What is built installs, and works away from the checkout."""

import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest

from tests.packaging.installs import INSTALLING, run
from tests.packaging.pythons import UV
from tests.support.clouds import Cloud
from tests.support.manual import shell_lines
from trimtab.sandbox.server import Sandbox


def project(built):
    return tomllib.loads((built.clone / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_it_runs_the_demo(built, install_on, version, form):
    install = install_on(version)
    install.pip("uninstall", "--yes", "trimtab")
    assert not (install.bin / "trimtab").exists()
    install.pip("install", getattr(built, form))
    where = install.python("import trimtab; print(trimtab.__file__)")
    assert f"venv/lib/python{version}/site-packages" in where
    assert install.trimtab("--version").stdout == f"trimtab {project(built)['version']}\n"
    plan = json.loads(install.trimtab("demo", "--html", f"{form}.html", "--format", "json").stdout)
    assert plan["moves"][0]["destination"] in (install.folder / f"{form}.html").read_text()


def test_each_pip_line_of_the_manual_adds_what_it_says(install_on):
    install = install_on("3.11")
    _, server, redfish = shell_lines(INSTALLING, "pip")
    (clients,) = shell_lines("docs/service.md", "pip")
    (install.folder / "db.conf").write_text(
        f"[database]\nconnection = sqlite:///{install.folder}/db\n"
    )
    upgrade = ["db", "upgrade", "--config", "db.conf"]
    has_sushy = "from importlib.util import find_spec; print(bool(find_spec('sushy')))"

    install.trimtab(*upgrade, status=2)
    install.pip_line(server)
    assert "The tables were changed" in install.trimtab(*upgrade).stdout

    assert install.python(has_sushy) == "False"
    install.pip_line(redfish)
    install.python("import sushy")

    install.pip_line(clients)
    run(UV, "pip", "check", "--python", install.bin / "python")
    install.python("import watcherclient.osc.plugin")
    assert (install.bin / "openstack").exists()


def test_the_wheel_holds_every_file_of_the_package(built):
    source = built.clone / "src"
    files = {str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()}
    with zipfile.ZipFile(built.wheel) as wheel:
        names = wheel.namelist()
    assert {name for name in names if ".dist-info/" not in name} == files
    assert "trimtab/py.typed" in files
    assert [name for name in names if name.endswith("/licenses/LICENSE")]


def test_the_core_has_none_of_the_servers_dependencies(built, core):
    listing = "from importlib.metadata import *; print(*(d.name for d in distributions()))"
    installed = core.python(listing).lower().replace("_", "-").split()
    server = project(built)["optional-dependencies"]["server"]
    assert "numpy" in installed
    names = {re.match(r"[\w.-]+", each)[0] for each in server}
    assert names.intersection(installed) <= {"cryptography"}  # openstacksdk needs it too.


def test_all_but_the_service_imports_with_the_core_alone(built, core):
    package = built.clone / "src/trimtab"
    paths = (path.relative_to(package.parent).with_suffix("") for path in package.rglob("[!_]*.py"))
    modules = [".".join(p.parts) for p in paths if {"service", "for_nova"}.isdisjoint(p.parts)]
    assert core.python(f"print(len([__import__(name) for name in {modules}]))") == str(len(modules))


@pytest.mark.parametrize("command", ["serve --demo", "db upgrade --config trimtab.conf"])
def test_the_core_says_how_to_get_the_service(core, command):
    message = core.trimtab(*command.split(), status=2).stderr
    assert "pip install '.[server]'" in message
    assert "Traceback" not in message


def test_bash_completes_commands_flags_and_files(core, tmp_path):
    (tmp_path / "cloud.json").touch()
    path = f"{core.bin}{os.pathsep}{os.defpath}"
    environment = {"PATH": path, "HOME": str(tmp_path), "TERM": "dumb", "INPUTRC": os.devnull}
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        [shutil.which("bash"), "--norc", "-i"],
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=terminal,
        cwd=tmp_path,
        env=environment,
        text=True,
        start_new_session=True,
    ) as bash:
        # Ctrl-A goes to the start, so that the completed line is printed and not run.
        typed = 'eval "$(trimtab --show-completion)"\ntrimtab sna\tcl\t--anon\t\x01echo \nexit\n'
        os.write(keyboard, typed.encode())
        try:
            printed = bash.communicate(timeout=120)[0]
        finally:
            bash.kill()
            os.close(keyboard)
            os.close(terminal)
    assert printed == "trimtab snapshot cloud.json --anonymize\n"


def test_the_example_plug_ins_install_and_work(built, core):
    core.pip("install", built.clone / "examples/plugin")
    cloud = Cloud(*"ABC", filters=["RackFilter"]).aggregate("r2", "C", rack="2")
    cloud.guest("g", "A", project_id="P", scheduler_hints={"rack": "2"}).guest("other", "A")
    cloud.write(core.folder / "cloud.json")
    command = "plan cloud.json -s evict_project -p host=A -p project=P --format json"
    (move,) = json.loads(core.trimtab(*command.split()).stdout)["moves"]
    assert (move["instance"], move["destination"]) == ("g", "C")

    (core.folder / "flat.conf").write_text("[metrics]\nsource=flat\n[metrics_plugin]\npercent=12\n")
    with Sandbox(Cloud("A").guest("g", "A").snapshot()) as sandbox:
        command = [core.bin / "trimtab", "snapshot", "--config", "flat.conf", "-o", "flat.json"]
        run(*command, cwd=core.folder, env=sandbox.environment)
    (guest,) = json.loads((core.folder / "flat.json").read_text())["instances"]
    assert guest["usage"]["cpu_percent"] == 12


def test_what_the_containerfile_copies_is_enough_to_build(built, tmp_path):
    for line in (built.clone / "Containerfile").read_text().splitlines():
        if line.startswith("COPY") and "--from" not in line:
            *sources, target = shlex.split(line)[1:]
            run("cp", "-r", *sources, tmp_path / target, cwd=built.clone)
    run(UV, "build", "--wheel", "--python", sys.executable, cwd=tmp_path)
    assert (tmp_path / "dist" / built.wheel.name).read_bytes() == built.wheel.read_bytes()
