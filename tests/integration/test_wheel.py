"""Builds the wheel, installs it outside the checkout, and relays a tool call with it."""

import subprocess
import sys
import sysconfig
import venv
import zipfile

import psutil

from tests.support.peers import StdioClient, get_result_text
from tests.support.requirements import ROOT


def test_installed_wheel_is_complete_and_relays_tool_call(hub, tmp_path):
    build_command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build_command, cwd=ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    files = [path for name in ("app", "widgets", "relay") for path in (ROOT / name).rglob("*.*")]
    expected_files = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    assert expected_files <= set(zipfile.ZipFile(wheel).namelist())

    venv_directory = tmp_path / "installed"
    venv.create(venv_directory, symlinks=True)
    install_arguments = [
        "--python",
        venv_directory / "bin/python",
        "install",
        "--no-deps",
        "--no-index",
        wheel,
    ]
    subprocess.run(
        [sys.executable, "-m", "pip", *install_arguments], check=True, capture_output=True
    )
    # The libraries come from this environment, without its link to the checkout.
    [site_packages] = venv_directory.glob("lib/*/site-packages")
    (site_packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    command = [venv_directory / "bin/tabrelay", "stdio", "--port", str(hub.port)]
    client = StdioClient(command, cwd=tmp_path, env={"TABRELAY_HOME": str(hub.home)})
    try:
        hub.connect_tab(["getScene"])
        assert client.list_tools()["getScene"]["annotations"] == {"readOnlyHint": True}
        assert get_result_text(client.call("getScene")) == "getScene"
        assert psutil.Process(hub.get_status().pid).cmdline()[0].startswith(str(venv_directory))
    finally:
        client.close()
