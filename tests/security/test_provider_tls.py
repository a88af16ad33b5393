"""A provider behind TLS, as all hosted ones are. Its first call and the later ones take different ways."""

import gzip
import json

from tests.support.provider import SimulatedProvider, completion, echo, private_tls, raw


def compressed(call):
    return raw(200, gzip.compress(completion(echo(call)).body), {"content-encoding": "gzip"})


def test_all_calls_trust_the_authority_in_ssl_cert_file_and_read_compressed_replies(project):
    project.env["SSL_CERT_FILE"] = str(authority := project.folder / "ca.pem")
    records = project.write_records([{"text": f"REF-{number}"} for number in range(3)])
    with SimulatedProvider(compressed, tls=private_tls(authority)) as provider:
        project.configure(provider, provider={"max_concurrency": 1})
        project.cli("run", project.path, records, "-o", out := project.folder / "out.jsonl")
    assert [json.loads(line) for line in out.read_text().splitlines()] == [{"ref": f"REF-{n}"} for n in range(3)]
    assert ["x-stainless-lang" in call.headers for call in provider.calls] == [True, False, False]


def test_a_request_of_many_tls_records_arrives_whole(project):
    project.env["SSL_CERT_FILE"] = str(authority := project.folder / "ca.pem")
    texts = ["REF-0", "REF-1 " + " ".join(f"{number}\u20ac" for number in range(40_000))]
    records = project.write_records({"text": text} for text in texts)
    with SimulatedProvider(tls=private_tls(authority)) as provider:
        project.configure(provider, provider={"max_concurrency": 1})
        project.cli("run", project.path, records, "-o", project.folder / "out.jsonl")
    sent = [call.body["messages"][-1]["content"] for call in provider.calls]
    assert sent == [f'Source record:\n{{"text":"{text}"}}' for text in texts]
