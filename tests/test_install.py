"""Packages, manual pages, completions, mistyped words and `doctor`."""
import json
import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from commands import command
from harness import INQUEST, ROOT, TIMEOUT, build, execute
from installed import home, package, unpack_tarball

COMMANDS = re.findall(r"^  (\S+) ", execute([INQUEST, "--help"]).stdout, re.M)


def assert_finds_a_bug(prefix, folder):
    program = shutil.copy(build("bugs.c"), folder)
    done = execute([prefix / "bin" / "inquest", "run", "--", program, "freed_read"], cwd=folder)
    assert done.returncode == 99 and re.search(r"#0 freed_read +bugs.c:\d+", done.stderr), done.stderr
    assert "libinquest" not in done.stderr
    done = execute([prefix / "bin" / "inquest-memcheck", program, "freed_read"], cwd=folder)
    assert "Invalid read" in done.stderr


def test_the_tarball_brings_every_library_but_the_c_library():
    with home() as folder:
        prefix = unpack_tarball(folder).rename(folder / "moved")
        assert_finds_a_bug(prefix, folder)
        loaded = re.findall(r"=> (.*) \(0x", execute(["ldd", prefix / "bin" / "inquest"]).stdout)
        assert len(loaded) > 8 and [os.path.basename(path) for path in loaded
                                    if "/bundled/" not in path] == ["libc.so.6"]
        assert len(list((prefix / "share/doc/inquest/bundled").iterdir())) == len(loaded) - 1


def test_the_deb_depends_on_what_it_links_with_and_apt_accepts_it():
    deb = package("*.deb")
    depends = execute(["dpkg-deb", "--field", deb, "Depends"]).stdout
    assert all(re.search(rf"\b{name}", depends) for name in ["libc6", "libelf1", "libjansson4", "libzydis", "libedit2"])
    assert "Inst inquest " in execute(["apt-get", "--simulate", "--no-install-recommends", "install", deb]).stdout
    with home() as folder:
        subprocess.run(["dpkg-deb", "--extract", deb, folder / "root"], check=True)
        assert_finds_a_bug(folder / "root" / "usr", folder)
        assert (folder / "root/usr/share/man/man1/inquest-run.1.gz").exists()


def test_the_binaries_need_no_newer_glibc_than_the_docs_say():
    needs = execute(["objdump", "-p", INQUEST, *INQUEST.parent.glob("libinquest*.so")]).stdout
    newest = max(map(int, re.findall(r"\bGLIBC_2\.(\d+)", needs)))
    own = int(os.confstr("CS_GNU_LIBC_VERSION").split(".")[1])
    # From 2.38 on, the headers rename strtol and its like, so a build needs the glibc that it was made on.
    assert newest == 35 if own < 38 else newest <= own
    assert "glibc 2.35 and Linux 5.4" in (ROOT / "docs" / "install.md").read_text()


def test_destdir_takes_everything(tmp_path):
    assert execute(["cmake", "--install", ROOT / "build", "--prefix", "/opt/x"],
                   env={"DESTDIR": str(tmp_path)}).returncode == 0
    for path in ["bin/inquest-memcheck", "lib/inquest/libinquest-crash.so", "include/inquest/pool.h",
                 "share/man/man1/inquest.1",
                 "share/bash-completion/completions/inquest", "share/zsh/site-functions/_inquest",
                 "share/doc/inquest/docs/run.md"]:
        assert (tmp_path / "opt/x" / path).exists(), path


def test_each_manual_page_has_all_of_the_help_and_no_warnings(tmp_path):
    assert command("manual", tmp_path).returncode == 0
    assert {path.stem for path in tmp_path.iterdir()} == {"inquest", *(f"inquest-{name}" for name in COMMANDS)}
    for name in COMMANDS:
        shown = execute(["groff", "-man", "-Tascii", "-P-cbou", "-ww", "-rLL=500n", tmp_path / f"inquest-{name}.1"])
        words = set(execute([INQUEST, name, "--help"]).stdout.split()) - {"usage:", "Exit", "status:"}
        assert (shown.stderr, words - set(shown.stdout.split())) == ("", set()), name
    assert "gcroot" in (tmp_path / "inquest-inspect.1").read_text()


@pytest.mark.parametrize("words, offered", [
    (["sy"], ["symbolize"]), (["help", "tr"], ["triage"]),
    (["run", "--gua"], ["--guard", "--guard-method", "--guardrails"]), (["catch", "--gua"], []),
    (["run", "--guard", "a"], ["auto", "all"]), (["run", "--guard", "=", "o"], ["off"]),
    (["run", "--leaks", "="], ["report", "fail", "all", "off"]), (["stacks", "--da"], ["--dac"]),
    (["run", "--", "sha1su"], ["sha1sum"]), (["run", "--", "ls", "--gua"], [])])
def test_bash_completes(words, offered):
    script = execute([INQUEST, "completion", "bash"]).stdout
    done = execute(["bash", "-c", script + 'COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _inquest; echo "${COMPREPLY[@]}"',
                    "bash", "inquest", *words])
    assert (list(dict.fromkeys(done.stdout.split())), done.stderr) == (offered, "")


def test_zsh_completes_at_a_terminal(tmp_path):
    (tmp_path / "_inquest").write_text(execute([INQUEST, "completion", "zsh"]).stdout)
    (tmp_path / ".zshrc").write_text(
        f"fpath=({tmp_path} $fpath); autoload compinit; compinit -u -D\n"
        f"PS1='ready> '; inquest() {{ echo \"got:$*:\" }}\n")
    master, slave = pty.openpty()

    def expect(pattern):
        seen = b""
        while not re.search(pattern, seen, re.S):
            assert select.select([master], [], [], TIMEOUT)[0], seen
            seen += os.read(master, 4096)
        return re.search(pattern, seen, re.S)

    with subprocess.Popen(["setsid", "--ctty", "zsh", "-i", "-d"], stdin=slave, stdout=slave, stderr=slave,
                          env={**os.environ, "ZDOTDIR": str(tmp_path), "TERM": "xterm"}) as shell:
        try:
            expect(rb"ready> .*\[\?2004h")
            for typed, completed in [
                    ("sym\t", "symbolize"), ("run --under\t--leaks=f\t", "run --underrun --leaks=fail"),
                    ("dump --from\t", "dump --from-kernel"), ("profile --format fo\t", "profile --format folded")]:
                os.write(master, f"inquest {typed}\n".encode())
                assert expect(rb"got:(.*?):.*ready> .*\[\?2004h")[1].decode() == completed
        finally:
            shell.kill()
            os.close(master)
            os.close(slave)


@pytest.mark.parametrize("words, hint", [
    (["stack", "1"], "did you mean 'stacks'?"), (["anlayze"], "did you mean 'analyze'?"),
    (["RUN"], "did you mean 'run'?"), (["prof"], "did you mean 'profile'?"),
    (["--verison"], "did you mean '--version'?"), (["./server"], "to check a program, use"),
    (["x" * 5000], "to check a program, use"), (["run", "--gaurd=all", "true"], "(the nearest is --guard)"),
    (["run", "-quiet", "true"], "(the nearest is --quiet)"),
    (["stacks", "--symbol-sever=x"], "(the nearest is --symbol-server)"), (["ps", "--wrong"], "'--wrong'; see"),
    (["inspect", INQUEST, "-c", "udmpheap"], "similar: dumpheap")])
def test_a_mistyped_word_gets_the_nearest(words, hint):
    done = command(*words)
    assert done.returncode != 0 and hint in done.stderr, done.stderr


def abilities(*line, **options):
    done = execute([*line, "doctor", "--json", "-"], **options)
    assert done.returncode == 0, done.stderr
    return {ability["name"]: ability for ability in json.loads(done.stdout)["abilities"]}


def test_doctor_finds_what_is_here_and_leaves_nothing_behind(tmp_path):
    found = abilities("prlimit", "--core=unlimited", INQUEST, env={"TMPDIR": str(tmp_path)}, cwd=tmp_path)
    assert [name for name in ["agent", "ptrace", "core pattern", "symbols", "debuginfod", "Graphviz", "gdb"]
            if not found[name]["works"]] == [], found
    assert found[".NET"]["works"] or not shutil.which("dotnet")
    assert "getenv.c:" in found["symbols"]["result"] and list(tmp_path.iterdir()) == []


def test_doctor_gives_a_cure_for_what_is_missing(tmp_path):
    alone = shutil.copy(INQUEST, tmp_path)
    found = abilities(shutil.which("prlimit"), "--core=0", build("old_kernel.c"), shutil.which("strace"), "-f", "-o",
                      tmp_path / "trace", alone, env={"PATH": str(tmp_path)})
    for name, cure in [("agent", "install inquest again"), ("guard regions", "Linux 6.13"),
                       ("ptrace", "CAP_SYS_PTRACE"),
                       ("core pattern", "ulimit -c"), ("Graphviz", "install graphviz"), ("gdb", "install gdb")]:
        assert not found[name]["works"] and cure in found[name]["cure"], found[name]
    assert re.search(r"^missing agent +cannot find the agent.*\n +cure: install", execute([alone, "doctor"]).stdout)
