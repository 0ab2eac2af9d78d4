import json
import subprocess
import sys

import pytest
import trimesh

from facescreen import batches
from facescreen.documents import Screening
from models.cohort.manifest import LeftOut
from models.tables.reading import Row


@pytest.fixture
def scans(tmp_path, samples):
    """The arguments of `screen` for a typical face and an unusual one."""
    for name, sample in zip(("typical.ply", "unusual.ply"), samples, strict=True):
        (tmp_path / name).write_bytes(sample.data)
    return [
        (tmp_path / name, "--age", str(sample.age_years).replace(".", ","), "--sex", sample.sex[0].upper())
        for name, sample in zip(("typical.ply", "unusual.ply"), samples, strict=True)
    ]


def test_screen_prints_and_writes_the_services_document(run, scans, tmp_path, starter):
    out = tmp_path / "out"
    printed = json.loads(run("screen", *scans[1], "--json", "--out", out).stdout)
    screening = Screening.model_validate_json((out / "result.json").read_bytes())
    assert printed == screening.model_dump(mode="json")
    assert screening.result.outlier.flagged
    assert screening.result.model == starter.manifest.ref
    assert {path.name for path in out.iterdir()} == {"result.json", "report.pdf", *screening.files}
    assert len(trimesh.load(out / "heatmap.ply", process=False).vertices) == len(starter.template.vertices_mm)
    assert (out / "report.pdf").read_bytes().startswith(b"%PDF")

    (tmp_path / "empty.obj").touch()
    refused = run("screen", tmp_path / "empty.obj", "--age", 7, "--sex", "f", "--out", out, expect=3)
    assert "REFUSED (empty_file)" in refused.stdout
    assert {path.name for path in out.iterdir()} == {"result.json", "report.pdf"}


def test_screen_in_words(run, scans, starter):
    words = run("screen", *scans[0]).stdout
    assert words.startswith("Not for clinical decisions")
    assert "NOT FLAGGED" in words
    assert starter.manifest.id in words


@pytest.mark.parametrize(
    ("option", "value", "words"),
    [
        ("--age", "seven", "decimal years"), ("--age", "0.5", "1.5 to 70"), ("--sex", "2", "female"),
        ("--units", "ft", "mm, cm"), ("--threshold", "0.95", "range"), ("--threshold", "nan", "range"),
        ("--model", __file__, "safetensors"), ("--model", "absent", "Cannot read"),
    ],
)  # fmt: skip
def test_wrong_usage_exits_2(run, scans, option, value, words):
    output = run("screen", *scans[0], option, value, expect=2).stderr
    assert option in output
    assert words in output


def test_an_absent_device_is_named(run, scans, monkeypatch):
    monkeypatch.setenv("FACESCREEN_DEVICE", "cuda:99")
    assert "FACESCREEN_DEVICE" in run("screen", *scans[0], expect=2).stderr


def test_batch_gives_every_row_an_outcome(scans, samples, tmp_path, read_csv):
    (typical, unusual), out = (f"{sample.age_years},{sample.sex}" for sample in samples), tmp_path / "out"
    (tmp_path / "manifest.csv").write_text(
        f"id,scan,age,sex\nПациент 1,typical.ply,{typical}\n../escape,unusual.ply,{unusual}\n"
        f"=1+1,absent.ply,7,f\nold,typical.ply,99,f\nblank,typical.ply,7,\nПациент 1,unusual.ply,{unusual}\n"
        "folder,.,7,f\n",
        encoding="utf-8",
    )
    command = [
        sys.executable,
        "-m",
        "facescreen",
        "batch",
        tmp_path / "manifest.csv",
        "--out",
        out,
        "--jobs",
        "2",
    ]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "2 scored, of which 1 flagged; 5 refused" in printed
    rows = read_csv(out / "results.csv")
    assert [(row["id"], row["flagged"] or row["refusal_code"]) for row in rows] == [
        ("Пациент 1", "false"), ("../escape", "true"), ("'=1+1", "file_not_found"), ("old", "invalid_age"),
        ("blank", "invalid_sex"), ("Пациент 1", "duplicate_id"), ("folder", "unreadable_file"),
    ]  # fmt: skip
    assert {row["model_reference"] for row in rows} == {"simulated"}
    first = Screening.model_validate_json((out / "Пациент 1/result.json").read_bytes())
    assert first.result.outlier.score == pytest.approx(float(rows[0]["score"]), abs=1e-3)
    assert (out / rows[1]["folder"] / "heatmap.ply").is_file()
    assert json.loads((out / "old/result.json").read_bytes())["refusal"]["code"] == "invalid_age"
    assert not (tmp_path / "escape").exists()


def test_batch_outlives_a_bug(run, scans, tmp_path, read_csv, monkeypatch):
    monkeypatch.setattr("models.pipeline.screen", lambda *arguments, **options: 1 / 0)
    (tmp_path / "m.csv").write_text("id,scan,age,sex\na,typical.ply,7,f\n")
    run("batch", tmp_path / "m.csv", "--out", tmp_path)
    assert [row["status"] for row in read_csv(tmp_path / "results.csv")] == ["failed"]


def test_batch_never_replaces_its_manifest(run, tmp_path):
    (tmp_path / "results.csv").write_text("id,scan,age,sex\na,a.ply,7,f\n")
    assert "would replace" in run("batch", tmp_path / "results.csv", "--out", tmp_path, expect=2).stderr


def test_every_id_gets_its_own_folder_inside_the_output(tmp_path):
    ids = [
        "a",
        "A",
        "..",
        ".",
        "/etc/x",
        "a/b",
        "a\\b",
        "a_b",
        "Results.csv",
        "NUL",
        "C:",
        "é" * 300,
        "é" * 301,
    ]
    folders = [
        job.folder for job in batches.plan([LeftOut(Row(1, {}, False), id, None) for id in ids], tmp_path)
    ]
    for folder in folders:
        folder.mkdir()
        assert folder.resolve().parent == tmp_path.resolve()
    assert len({folder.name.casefold() for folder in folders} - {"results.csv", "nul"}) == len(ids)
    assert folders[0].name == "a"


def test_an_id_that_the_locale_cannot_spell_still_gets_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "getfilesystemencoding", lambda: "ascii")
    jobs = batches.plan([LeftOut(Row(1, {}, False), id, None) for id in ("José", "Josè")], tmp_path)
    assert len({job.folder.name for job in jobs if job.folder.name.isascii()}) == 2
