import gzip
import os
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfold_fast import InputError
from rfold_fast.io import FileNames, output, output_folder


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("earlier")
    return path


def write(path, text="new", fail=False, **options):
    with output(path, **options) as file:
        file.write(text)
        file.flush()
        if fail:
            raise KeyboardInterrupt


def test_a_failure_leaves_the_earlier_file_and_no_other(earlier):
    with pytest.raises(KeyboardInterrupt):
        write(earlier, fail=True)
    assert list(earlier.parent.iterdir()) == [earlier]
    assert earlier.read_text() == "earlier"


def test_a_link_and_its_targets_permissions_stay(earlier):
    earlier.chmod(0o640)
    link = earlier.with_name("link")
    link.symlink_to(earlier)
    write(link, "é")
    assert link.is_symlink()
    assert earlier.read_bytes() == "é".encode()
    assert stat.S_IMODE(earlier.stat().st_mode) == 0o640


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_an_input_is_refused_under_any_name(earlier, make_link):
    make_link(earlier, earlier.with_name("other"))
    with pytest.raises(InputError, match="also an input"):
        write(earlier.with_name("other"), inputs=["ensemble", "A" * 5000, None, earlier])
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize("name", ["missing/out.txt", "out.txt/below", ""])
def test_a_path_that_cannot_be_written_fails_on_entry(earlier, name):
    with pytest.raises(OSError, match=str(earlier.parent / name)) as raised:
        output(earlier.parent / name).__enter__()
    assert "partial" not in str(raised.value)


def test_a_pipe_is_written_in_place(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write(tmp_path / "pipe")
    assert os.read(reader, 10) == b"new"
    os.close(reader)


def test_a_descriptor_is_appended_to(earlier):
    with earlier.open("a") as held:
        write(f"/dev/fd/{held.fileno()}")
    assert earlier.read_text() == "earliernew"


@pytest.mark.parametrize("path", [None, "-", "/dev/stdout"])
def test_standard_output_stays_open(capfd, path):
    write(path)
    print("!")
    assert capfd.readouterr().out == "new!\n"


def test_the_ending_compresses(tmp_path):
    write(tmp_path / "a.gz")
    assert gzip.decompress((tmp_path / "a.gz").read_bytes()) == b"new"


@given(st.lists(st.text("aA_2./\\-é \0", max_size=4) | st.text().map(lambda name: name * 99)))
def test_file_names_are_safe_and_unique(names):
    files = [*map(FileNames(), names, [".ct"] * len(names))]
    assert len({file.casefold() for file in files}) == len(names)
    for file in files:
        assert file[0] not in ".-"
        assert not set(file) & set("/\\\0 ")
        assert len(file.encode()) < 255


def test_a_folder_spares_inputs_and_does_not_follow_links(earlier):
    folder = earlier.parent / "folder"
    folder.mkdir()
    (folder / "in.ct").write_text("input")
    (folder / "link.ct").symlink_to(earlier)
    with output_folder(folder, inputs=[folder / "in.ct"]) as draft:
        for name in ("in", "link", "../out"):
            draft(name, ".ct").write_text("new")
    written = {path.name: path.read_text() for path in folder.iterdir()}
    assert written == {"in.ct": "input", "in_2.ct": "new", "link.ct": "new", "out.ct": "new"}
    assert earlier.read_text() == "earlier"


def test_a_failure_leaves_a_folder_as_it_was(earlier):
    def run():
        with output_folder(earlier.parent) as draft:
            draft("out", ".txt").write_text("new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run()
    assert [path.read_text() for path in earlier.parent.iterdir()] == ["earlier"]
