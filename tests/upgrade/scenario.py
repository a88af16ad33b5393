"""What a user does before an upgrade and after it. All of it goes through the command line and HTTP."""

import json
import shutil
from pathlib import Path

import yaml

from tests.support.calls import Call
from tests.support.careers import CareersSite
from tests.support.console import Served
from tests.support.product import Project
from tests.support.provider import SimulatedProvider
from tests.support.responses import raw
from tests.support.students import ATTRIBUTES, listings, text_of

HERE = Path(__file__).parent
PIPELINES = yaml.safe_load((HERE / "project/pipelines.yaml").read_text())
STREAM_RECORDS = [(f"key-{number}", {"text": f"REF-{number}"}) for number in range(5)]
# Finished tombstones add no counts, so their offsets are saved as a checkpoint and not as a window row.
CHECKPOINT_RECORDS = [("key-0", {"text": "REF-0"}), ("key-1", None), ("key-2", None)]
BATCH_RECORDS = [{"text": f"REF-{number}"} for number in range(3)]
SAMPLE = "text;city\nREF-1;Köln\nREF-2;Bonn\ntoo;many;cells\n".encode("cp1252")

# Cache keys hold the provider's address, so it must be the same in every run. The simulation is its proxy.
_PROVIDER = {"model": "gpt-4.1-mini", "base_url": "http://provider.test/v1", "price": {"input": 1, "output": 2}}
# Between them, these break each kind of rule, so the wording of each is in the key of some repair call.
_FIRST_ANSWER = {
    "id": "C-101", "age": 4, "colour": "mauve", "body_length": "3 kg", "title": "long " * 20, "country": "England",
    "salary_min": -1, "experience_years": 41, "salary_max": 1.5, "apply_by": "soon", "skills": [{"a": 1}],
    "sku": "KT-1042", "brand": {"a": 1}, "price": "cheap", "in_stock": "perhaps", "weight": "1.1 kg",
}  # fmt: skip
_REPAIRED_ANSWER = {"colour": "grey", "title": "Kettle", "country": "GB", "brand": "Brenvik", "in_stock": True}


def answer(call: Call) -> dict | str:
    if "response_format" not in call.body:  # a page to read, or a chunk to tidy
        return call.contents("user")[-1] if "You tidy" in call.text else "# Scan\n\nRead from the image."
    if call.ref:
        return {"ref": call.ref}
    return _REPAIRED_ANSWER if "breaks the target format" in call.text else _FIRST_ANSWER


def set_up(project: Project, provider: SimulatedProvider) -> None:
    shutil.copytree(HERE / "project", project.folder, dirs_exist_ok=True)
    provider.answer = answer
    project.env = {name: value for name, value in project.env.items() if not name.lower().endswith("_proxy")}
    project.env |= {"HTTP_PROXY": provider.origin, "NO_PROXY": "127.0.0.1"}


def configure(project: Project, provider: dict | None = None, **sections: object) -> None:
    project.configure(provider=_PROVIDER | (provider or {}), cache={"ttl_days": 36_500}, **sections)


def extract(project: Project, name: str, **sections: object) -> list[dict]:
    settings = PIPELINES[name]
    # The recorded releases kept invalid values by default. Today's default has the same fingerprint as `keep`.
    extraction = {"on_invalid": "keep"} | settings.get("extraction", {}) | {"include_meta": True}
    configure(project, **settings | {"name": name, "extraction": extraction} | sections)
    done = project.cli("run", project.path, settings["schema"].replace("schema.yaml", "jsonl"), "-o", "-")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    return [row | {"_meta": {key: row["_meta"][key] for key in ("id", "fingerprint", "model")}} for row in rows]


def status(project: Project) -> dict:
    return json.loads(project.cli("status", project.path, "--json").stdout)


def ledger(project: Project) -> dict:
    found = status(project)
    return {"total": found["spend"]["total"], "provider_was_seen": found["provider"]["seen_seconds_ago"] is not None}


def configure_console(project: Project, site: CareersSite, **sections: object) -> None:
    site.overrides["/jobs/b"] = raw(200, '<title>Bäcker</title><script type="application/ld+json">{}</script><p>REF-b')
    documents = {"transform": True, "max_chunk_chars": 100}
    configure(project, name="console", sync=site.settings(), documents=documents, **sections)


def api(served: Served, token: str):
    return served.client("/api/v1", headers={"Authorization": f"Bearer {token}"})


def stored_in_console(served: Served, tokens: dict[str, str]) -> dict:
    """All that the database and the workbench's files hold, as the server shows it."""

    def get(client, path):
        return client.get(path).raise_for_status()

    console, documents, rows = served.console(), api(served, tokens["documents"]), api(served, tokens["project"])
    listed, runs = get(documents, "/documents").json(), get(console, "/workbench/runs").json()
    run = f"/workbench/runs/{runs[0]['id']}"
    return {
        "documents": listed,
        "chunks": [get(documents, f"/documents/{one['id']}/chunks").json() for one in listed],
        "sync_rows": get(rows, "/sync/rows").json(),
        "sync_runs": get(rows, "/sync/runs").json(),
        "revoked_token": api(served, tokens["revoked"]).get("/sync/rows").status_code,
        "sample": get(console, "/workbench/samples/newest").json(),
        "runs": runs,
        "first_rows": get(console, f"{run}/rows").json(),
        "results": get(console, f"{run}/results?format=jsonl").text,
        "failed_rows": get(console, f"{run}/failed").text,
    }


# The student learns from the first listings, and then answers some of the later ones.
STUDENT_LESSONS, STUDENT_LATER = listings(160), listings(20, start=1000)


def train_early(project: Project) -> None:
    """A student that trains early has fewer lessons, and so its recording is small. The format is the same."""
    script = "from streamproc.student import state\nstate._FIRST_TRAINING = 150\n"
    (project.folder / "sitecustomize.py").write_text(script)
    project.env["PYTHONPATH"] = ":".join(filter(None, [project.env.get("PYTHONPATH"), str(project.folder)]))


def configure_student(project: Project, provider: SimulatedProvider, **sections: object) -> None:
    labels = STUDENT_LESSONS | STUDENT_LATER
    provider.answer = lambda call: labels[text_of(call)]
    extraction = {"student": {"agreement": 0.8}, "include_meta": True}
    configure(project, name="school", attributes=ATTRIBUTES, extraction=extraction, **sections)


def extract_listings(project: Project, labels: dict) -> dict[str, dict]:
    """Returns the rows by their texts."""
    done = project.cli("run", project.path, project.write_records({"text": text} for text in labels), "-o", "-")
    return dict(zip(labels, map(json.loads, done.stdout.splitlines()), strict=True))


# Three pipelines share one database. Each hides `margin` from the model, and they differ in how a record gets its key.
HIDDEN = "hush-hush"
REVIEW_ATTRIBUTES = [{"key": "brand"}, {"key": "weight", "type": "number", "unit": "g"}]
REVIEW_SECTIONS = {
    "by-kafka-key": {"audit_share": 1},
    "by-sku": {"audit_share": 1, "key": "sku"},
    "by-content": {"audit_share": 1},
}
PRODUCTS = {sku: {"sku": sku, "text": f"Lamp {sku} by Acme, 450 g", "margin": f"{HIDDEN} {sku}"} for sku in "abcde"}


def configure_review(project: Project, provider: SimulatedProvider, name: str, **sections: object) -> None:
    provider.answer = lambda call: {"brand": "Lamp", "weight": "heavy" if "Lamp a" in call.text else "450 g"}
    settings = {"extraction": {"source_attributes": ["text"]}, "review": REVIEW_SECTIONS[name]}
    configure(project, name=name, **{"attributes": REVIEW_ATTRIBUTES} | settings | sections)


def told(project: Project, *command: str):
    return json.loads(project.cli(*command, project.path, "--json").stdout)


def stored_in_review(project: Project) -> dict:
    """All that the review's commands show."""
    accuracy = json.loads(project.cli("accuracy", project.path, "--since", "2020-01-01", "--json").stdout)
    project.cli("review", "labels", project.path, "-o", "labels.jsonl")
    return {
        "items": told(project, "review", "list"),
        "history": told(project, "review", "history"),
        "accuracy": accuracy,
        "labels": [*map(json.loads, (project.folder / "labels.jsonl").read_text().splitlines())],
    }


def without_new_keys(now, then):
    """Later releases may add keys to their answers."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_new_keys(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_new_keys, now, then))
    return now
