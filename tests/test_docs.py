"""Follows the symptom pages as a new user would, and holds the other pages to the commands that exist."""
import contextlib
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import INQUEST, ROOT, TIMEOUT, build, execute
from installed import home, unpack_tarball

SYMPTOMS = sorted(path.stem for path in (ROOT / "docs" / "symptoms").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def follow(script, prefix):
    with home() as folder:
        installed = unpack_tarball(folder)
        prefix = [shutil.copy(program, folder) for program in prefix]
        start = f'cp -r "{installed}/share/doc/inquest/examples" . && cd examples\n'
        environment = {"PATH": f"{installed}/bin:{os.environ['PATH']}", "HOME": str(folder), "DOTNET_NOLOGO": "1",
                       "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
                       "DOTNET_EnableDiagnostics": "0"}
        with open(folder / "output", "w") as output, subprocess.Popen(
                [*prefix, "bash", "-ec", start + script], cwd=folder, env=environment, stdout=output,
                stderr=output, stdin=subprocess.DEVNULL, start_new_session=True) as shell:
            try:
                status = shell.wait(TIMEOUT)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
        return status, (folder / "output").read_text()


@pytest.mark.parametrize("kernel", [pytest.param("this", marks=pytest.mark.also_as_root), "old"])
@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_a_symptom_page_does_what_it_shows(symptom, kernel):
    page = (ROOT / "docs" / "symptoms" / f"{symptom}.md").read_text()
    if "dotnet build" in page and not shutil.which("dotnet"):
        pytest.skip("the .NET SDK is not installed")
    status, output = follow("".join(blocks(page, "sh")), [build("old_kernel.c")] if kernel == "old" else [])
    shown = "".join(blocks(page, "text")).splitlines()
    missing = [line for line in shown if not re.search(
        "^" + ".*".join(map(re.escape, line.split("..."))) + "$", output, re.M)]
    assert shown and (status, missing) == (0, []), output


def test_every_command_line_that_is_shown_has_only_options_that_exist():
    names = re.findall(r"^  (\S+) ", execute([INQUEST, "--help"]).stdout, re.M)
    helps = {name: execute([INQUEST, name, "--help"]).stdout for name in names}
    lines = [found for page in PAGES for found in re.findall(
        r"(?:^|\$ |`|\| |build/|bin/)inquest ([a-z-]+)( [^`\n|#]*)?", "".join(blocks(page.read_text(), "sh")) +
        "\n".join(re.findall(r"`inquest [^`]*`", page.read_text())), re.M)]
    assert len(lines) > 100
    for name, rest in lines:
        own = re.sub(r"'.*?'|\".*?\"", "", rest.split(" -- ")[0])
        assert [option for option in re.findall(r" (--[a-z-]+)", own) if option not in helps[name]] == [], (name, rest)


def test_every_option_is_in_the_docs():
    text = "".join(page.read_text() for page in PAGES)
    for name in re.findall(r"^  (\S+) ", execute([INQUEST, "--help"]).stdout, re.M):
        assert f"inquest {name}" in text
        for letter, option in re.findall(r"^  (?:(-\w), )?(--[a-z-]+)", execute([INQUEST, name, "--help"]).stdout,
                                         re.M):
            assert option in text or letter or option == "--version", (name, option)


def test_links_lead_somewhere():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
                for heading in re.findall(r"^#+ (.*)$", page.read_text(), re.M)}

    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
