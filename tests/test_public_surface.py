"""What docs/interface.md promises. These tables may grow; taking anything out of one breaks users' programs."""

import asyncio
import inspect
import json
import re
import shlex
from contextlib import chdir
from functools import cache, reduce
from pathlib import Path

import click
import httpx
import pytest
from click.testing import CliRunner

import whyrank
from whyrank import limits
from whyrank.access.confined import Confined
from whyrank.cli.main import cli
from whyrank.cluster import client as cluster
from whyrank.evaluation.measures import FAMILIES
from whyrank.search.diagnosis.causes import CAUSES
from whyrank.search.pipeline.method import REASONS
from whyrank.search.pipeline.registry import STAGES
from whyrank.sources.settings_file import KEYS
from whyrank.web.lab.session import Lab
from whyrank.web.server import serving

ROOT = Path(__file__).parents[1]

NAMES = (
    "Answer Chunk Document Explanation File GateError Hit Index InputError MissingExtraError Ranking Report "
    "StorageError WhyrankError answer audit compare evaluate improve judge questions to_pandas train"
)

SIGNATURES = {
    "Document": "id, text, title='', metadata=<factory>, origin=None",
    "File": "name, content, metadata=<factory>",
    "Index.build": "source, *, analyzer=None, chunk=None, title_weight=None, stop_words=None, protect=None, "
    "id_field=None, text_field=(), title_field=None, encoding=None, include=(), exclude=(), images=None, "
    "metadata=None, ocr=None, readers=None, strict=None, where=None, models=False, log=None, threads=None, "
    "encoder=None, methods=None, rerankers=None",
    "Index.open": "path, *, where=None, log=None, encoder=None, methods=None, rerankers=None, readers=None",
    "Index.save": "path",
    "Index.update": "*, add=(), remove=(), metadata=None",
    "Index.compact": "",
    "Index.documents": "*, where=None",
    "Index.document": "doc_id, *, where=None",
    "Index.refresh": "",
    "Index.search": "query, k=None, *, method=None, where=None, budget=None, collapse=None, history=None",
    "Index.search_many": "queries, k=None, *, method=None, where=None, budget=None, collapse=None, threads=1",
    "Index.explain": "query, doc_id=None, *, k=None, method=None, where=None, against=None, history=None",
    "Index.feedback": "search_id, *, thumb=None, click=None",
    "Index.analyze": "text",
    "Index.info": "",
    "Ranking.context": "*, budget=None, count=None, neighbours=0",
    "Ranking.facets": "field",
    "Ranking.to_dict": "*, context=0, offset=0",
    "Ranking.to_pandas": "qid='1'",
    "Hit.context": "chunks",
    "Hit.to_dict": "*, context=0",
    "to_pandas": "rankings, qids=None",
    "evaluate": "index, cases, *, methods=None, stored=None, measures=None, k=None, where=None, budget=None, "
    "collapse=None, context=None, count=None, split=None, rel=None, by=(), ignore_identical_ids=None, grammar=None, "
    "strict=None, baseline=None, max_drop=None, min=None, max=None, frozen=False",
    "compare": "index, cases, *, methods=None, stored=None, chunks=None, ks=None, measures=None, where=None, "
    "budget=None, collapse=None, context=None, count=None, split=None, rel=None, by=(), ignore_identical_ids=None, "
    "grammar=None, strict=None",
    "audit": "index, queries=None, *, method=None, where=None, max_tokens=256",
    "questions": "index, llm, out, *, drafts=50, model=None, where=None, split='dev'",
    "judge": "index, llm, cases, *, methods=None, k=5, model=None, where=None, every=False",
    "improve": "index, cases, *, method=None, stored=None, measure=None, k=None, where=None, budget=None, "
    "collapse=None, split='dev', rel=None, vary=(), models=False, time=None",
    "Report.save": "path",
    "Report.to_dict": "",
    "Report.to_pandas": "table='means'",
    "answer": "index, question, *, grammar=None, method=None, where=None",
    "Answer.to_dict": "",
    "train": "index, pairs=None, *, dim=128, rate=1.0, updates=None, seed=0, where=None",
}

ATTRIBUTES = {
    "document": "id text title metadata",
    "chunk": "id document start end text lead",
    "ranking": "query doc_ids scores unknown_terms suggestions corrections approximate reason support id history",
    "support": "weak value why",
    "context": "text size passages support to_dict",
    "stored document": "id text title metadata path filetype modified chunks to_dict",
    "hit": "rank id doc_id start end score title lead text metadata citation matches terms twins chunk",
    "explanation": "query method index_version id doc_id rank cause why score terms steps statistics unknown_terms "
    "citation text stages facts remedies against gap",
    "stage": "stage rank score rank_before sides",
    "term": "term score tf df idf working source",
    "report": "runs index_version policy split warnings frozen",
    "run": "label method k budget queries measures causes cases support fault remedies calls failed",
    "case": "id query labelled answerable unsupported_hit unknown_terms relevant measures hits misses support failure",
    "case's hit": "rank id doc_id start end text score grade terms",
    "miss": "doc_id cause evidence quote rank facts stages remedies",
    "improvement": "index method collapse save to_dict",
    "answer": "question answer citation reason why doc_id rank candidates verdicts",
    "model": "losses parameters model_hash vectors save export to_dict",
    "error": "problem file line",
}

READING = "--id-field --text-field --title-field --encoding --include --exclude --images --strict"
READING += " --ocr --reader --metadata"
INDEXING = f"--analyzer --stop-words --protect --chunk --title-weight {READING}"
LABELS = "--cases --queries --qrels --split"
SEARCHING = "--method --where --budget --collapse"
MEASURING = f"{LABELS} {SEARCHING} -k --run --measure --rel --grammar --per-case --report --context --by"
MEASURING += " --ignore-identical-ids --stored"
TUNING = f"--vary --measure -k --rel --out --dry-run --json {LABELS} {SEARCHING} {INDEXING}"
FLAGS = {
    "index": f"--models --out --rebuild --remove-missing --threads --json {INDEXING}",
    "add": f"--json {READING}",
    "remove": "--json",
    "info": f"--json {INDEXING}",
    "check": "--json",
    "compact": "--json",
    "show": f"--where --json {INDEXING}",
    "audit": f"--queries --max-tokens --method --where --report --json {INDEXING}",
    "questions": f"--llm --model --drafts --out --split --where --json {INDEXING}",
    "search": f"-k --history --context --prompt --facet --json {SEARCHING} {INDEXING}",
    "explain": f"--doc --against -k --history {SEARCHING} --json {INDEXING}",
    "run": f"--queries --cases --split --out -k --threads --ignore-identical-ids --json {SEARCHING} {INDEXING}",
    "eval": f"--baseline --max-drop --min --max --frozen --json {MEASURING} {INDEXING}",
    "compare": f"--json {MEASURING} {INDEXING}",
    "label": f"--judge --llm --model --queries --cases --out --all -k --method --where --json {INDEXING}",
    "improve": f"--stored --models --time --report {TUNING}",
    "freeze": f"--again --context --json {LABELS} {SEARCHING} {INDEXING}",
    "train": f"--pairs --out --dim --rate --updates --seed --export --where --json {INDEXING}",
    "answer": f"--grammar --method --where --json {INDEXING}",
    "serve": f"--api --log --allow-origin --port --host --cases -k {SEARCHING} --json {INDEXING}",
    "mcp": f"--log --method --where {INDEXING}",
    "publish": f"--method --full --shards --replicas --threads --json {INDEXING}",
    "demo": "--copy --json",
}

BM25, DENSE = (
    "k1 b synonyms lead_bonus name_bonus",
    "model file bits pooling max_tokens query_prefix chunk_prefix search vectors",
)
METHOD_ARGUMENTS = {
    "auto": "",
    "syntax": "strict",
    "focus": "repeats words odds",
    "exact": "",
    "spell": "edits weight",
    "synonyms": "file",
    "feedback": "chunks terms share vector_share",
    "questions": "file",
    "fuse": "weights fusion",
    "proximity": "depth weight pairs lead",
    "rerank": "depth weight model file bits max_tokens",
    "linear": "file depth",
    "diverse": "per_document",
    "bm25": BM25,
    "tfidf": "",
    "keyword": "",
    "rm3": f"feedback terms share {BM25}",
    "learned": "model similarity",
    "adapted": f"weight feedback seed {BM25}",
    "dense": DENSE,
    "hybrid": f"weight fusion feedback terms share vector_share {BM25} {DENSE}",
}

WORDS = {
    "whyrank.toml": "analyzer chunk title-weight id-field text-field title-field encoding include exclude images "
    "stop-words protect ocr metadata strict method where k budget collapse context support measure rel",
    "environment": "WHYRANK_KERNELS WHYRANK_TOKEN WHYRANK_OPENSEARCH_USER WHYRANK_OPENSEARCH_PASSWORD "
    "WHYRANK_OPENSEARCH_CA WHYRANK_LLM_KEY",
    "measures": "nDCG RR R P AP Success Rprec Bpref Judged SpanRecall Words FalseAlarms Catches",
    "causes": "missing_source stale_source ineligible perception budget_loss split_span lexical_mismatch outranked "
    "not_returned filtered_by_query approximation demoted beyond_depth history outdated_copy not_ingested "
    "misspelt_query crowded_out filtered_out beyond_encoder exact_term just_past_k",
    "reasons": "empty_query empty_index no_eligible_documents no_known_terms no_evidence over_budget "
    "filtered_by_query no_results",
}

ROUTES = {
    "GET /api/search": "q k method where budget collapse facet history offset",
    "GET /api/context": "q k method where budget collapse neighbours history",
    "GET /api/explain": "q doc against k method where history",
    **dict.fromkeys([f"POST /api/{name}" for name in ("search", "context", "explain", "feedback")], ""),
    "GET /healthz": "",
    "GET /api/info": "",
}

TOOLS = {
    "search": "query k where method history",
    "context": "query budget neighbours k where method history",
    "explain": "query doc_id against k where method history",
    "read_passage": "id context offset start_line end_line",
}

# A command or a route, the way to an object in its JSON (through the first member of each list), and that one's keys.
SETTINGS = "analyzer stop_list_version stemmer_version chunk chunk_size title_weight language leads"
HIT = "rank id doc_id start end score title lead text metadata citation matches terms"
RANKING = "query method index_version policy unknown_terms suggestions corrections approximate reason support hits"
CHANGES = (
    "documents chunks index_version added replaced removed kept_without_source files_read files_unchanged "
    "files_removed files_ignored sources_left_out skipped omitted other_files dropped_tokens notes language withheld"
)
REPORT = (
    "format index_version policy split cases_hash rel formulas frozen warnings label_problems gates comparisons runs "
    "model_labelled agreement changed gaps"
)
RUN = (
    f"label method index_version {SETTINGS} k budget collapse provenance queries measures denominators without_hits "
    "causes cases context ignore_identical_ids recall_by_depth groups support fault remedies calls failed"
)
SEARCH, ANSWER = "search notes kiln --collapse --context 1", "answer sheets 'What is the price of the Cedar kiln?'"
EVAL, COMPARE = "eval notes --min RR@10=0", "compare sheets --method bm25 --method tfidf"
IMPROVE = "improve pottery --cases pottery/typed.cases.jsonl --method bm25 --dry-run"
TUNED = "measure budget split cases tried start best before fitted cross_validated changed settings file"
BET = "summary answered certainty labels_beat_chance python calls"
SETUP = "method policy setup kernels"
AGAINST = "explain notes kiln --doc c --against a"
JSON_KEYS = [
    ("index notes --out new.index", "", CHANGES),
    ("add notes.index sheets/note.txt", "", CHANGES),
    ("remove notes.index c", "", CHANGES),
    ("info notes.index", "", f"documents chunks terms segments bytes index_version sources behind {SETTINGS} {SETUP}"),
    ("check notes.index", "", "ok problem index_version behind"),
    (SEARCH, "", RANKING),
    (SEARCH, "support", ATTRIBUTES["support"]),
    ("/api/context?q=kiln", "", "query method index_version policy text passages size support"),
    (SEARCH, "hits", f"{HIT} twins context"),
    (SEARCH, "hits.terms", "term score"),
    (SEARCH, "hits.twins", "id doc_id start end citation"),
    (SEARCH, "hits.context", "before after"),
    ("search sheets kiln --chunk words:2 --context 1", "hits.context.after", "id doc_id start end citation text"),
    ("explain notes kiln", "", ATTRIBUTES["explanation"]),
    ("explain notes kiln", "terms", ATTRIBUTES["term"]),
    ("run notes --out bm25.run", "", "method index_version queries hits without_hits"),
    (EVAL, "", REPORT),
    (EVAL, "frozen", "settings_match cases_match summary restore"),
    (EVAL, "label_problems", "case doc_id problem evidence"),
    (EVAL, "gates", "run measure passed summary cases"),
    (EVAL, "runs", RUN),
    (EVAL, "runs.cases", f"{ATTRIBUTES['case']} split denominator model_labelled labels_hash depths leaks"),
    (EVAL, "runs.cases.hits", "rank id doc_id start end score grade terms"),
    (EVAL, "runs.cases.misses", ATTRIBUTES["miss"]),
    (COMPARE, "", REPORT),
    (COMPARE, "comparisons", "run baseline measure difference interval p_value adjusted_p_value wins losses ties "
     "verdict"),
    (COMPARE, "runs.answers", "grammar questions judged retrieved_first answerable rescued right wrong "
     "right_abstentions wrong_abstentions cases"),
    (COMPARE, "runs.answers.cases", "id expected outcome retrieved_first rescued answer citation reason why doc_id "
     "rank candidates"),
    ("label --cases notes/cases.jsonl --out ratings.csv", "", "file cases answerable unanswerable to_label"),
    (IMPROVE, "", f"{TUNED} causes finished not_tried more_cases by_hand synonyms remedies {BET}"),
    (IMPROVE, "remedies", "remedy change why causes fixed broken gain kept seconds words"),
    ("audit notes", "", "documents chunks queries index_version policy passed findings failing gaps"),
    ("audit notes", "findings", "finding count summary remedy examples"),
    ("audit notes", "findings.examples", "id doc_id citation text note"),
    ("compact notes.index", "", "documents chunks index_version bytes purged"),
    ("search notes kiln --prompt --facet path", "", f"{RANKING} context facets"),
    (AGAINST, "stages", ATTRIBUTES["stage"]),
    (AGAINST, "gap", "score why terms"),
    (AGAINST, "gap.terms", "term score other_score gap tf other_tf"),
    ("explain notes kiln --doc c", "remedies", "change rank found"),
    (IMPROVE, "cross_validated", "mean gain interval p_value verdict wins losses folds agreeing_folds"),
    ("freeze notes", "", "file format revision settings_hash cases_hash cases settings spec"),
    ("train notes --out model --dim 2 --updates 1", "", "model_hash parameters tokens dim pairs documents full_batch "
     "rate seed updates losses"),
    (ANSWER, "", "question answer citation reason why doc_id rank method index_version policy candidates"),
    (ANSWER, "candidates", f"{HIT} verdict"),
    ("demo pottery --copy copied", "", "demo folder files"),
    ("/api/search?q=kiln", "", RANKING),
    ("/api/search?q=kiln", "hits", HIT),
    ("/api/explain?q=kiln", "", ATTRIBUTES["explanation"]),
    ("/api/info", "", f"documents chunks terms index_version policy method methods {SETTINGS}"),
    ("/api/search?k=0", "", "error"),
]  # fmt: skip

HOT = "The kiln is hot, so wait until the morning to open it."
NOTES = [{"id": "a", "text": HOT}, {"id": "b", "text": HOT}, {"id": "c", "text": "The clay is wet."}]
CASES = [{"query": "kiln", "split": "test", "spans": [{"doc_id": "c", "quote": "The clay is dry."}]}]


def words(table):
    return {name: sorted(text.split()) for name, text in table.items()}


def printed(command):
    result = CliRunner().invoke(cli, [*shlex.split(command), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def reply(tmp_path_factory):
    """Gives the JSON of a command or of a route."""
    folder = tmp_path_factory.mktemp("surface")
    (folder / "notes").mkdir()
    for name, lines in {"notes": NOTES, "cases": CASES}.items():
        (folder / "notes" / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    whyrank.Index.build(NOTES).save(folder / "notes.index")
    lab = Lab(Confined(whyrank.Index.build(NOTES)), target=str(folder / "notes"))
    with serving(lab.confined, lab) as (address, _), httpx.Client(base_url=address, trust_env=False) as client:

        @cache
        def ask(request):
            with chdir(folder):
                return client.get(request).json() if request.startswith("/") else printed(request)

        ask("demo answers --copy sheets")
        ask("demo pottery --copy pottery")
        yield ask


def test_the_names_of_the_package():
    assert sorted(whyrank.__all__) == sorted(NAMES.split())
    assert all(getattr(whyrank, name).__name__ == name for name in whyrank.__all__)


def test_the_family_of_errors():
    errors = (whyrank.InputError, whyrank.StorageError, whyrank.MissingExtraError, whyrank.GateError)
    assert all(issubclass(error, whyrank.WhyrankError) for error in errors)
    assert issubclass(whyrank.InputError, ValueError) and issubclass(whyrank.MissingExtraError, ImportError)


def spelt(function):
    given = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return str(inspect.Signature(bare))[1:-1]


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    assert spelt(reduce(getattr, name.split("."), whyrank)) == SIGNATURES[name]


def test_attributes():
    index = whyrank.Index.build(NOTES)
    ranking, report = index.search("kiln"), whyrank.evaluate(index, CASES)
    case = report.runs[0].cases[0]
    values = {
        "document": ranking[0].chunk.document,
        "chunk": ranking[0].chunk,
        "ranking": ranking,
        "support": ranking.support,
        "context": ranking.context(),
        "stored document": index.document("a"),
        "stage": index.explain("kiln").stages[0],
        "improvement": whyrank.improve(index, [{"query": word, "relevant": ["c"]} for word in ("wet", "clay")]),
        "hit": ranking[0],
        "explanation": index.explain("kiln"),
        "term": ranking[0].terms[0],
        "report": report,
        "run": report.runs[0],
        "case": case,
        "case's hit": case.hits[0],
        "miss": case.misses[0],
        "answer": whyrank.answer(index, "kiln"),
        "model": whyrank.train(index, dim=2, updates=0),
        "error": whyrank.InputError("Mend it."),
    }
    found = {kind: [name for name in names if hasattr(values[kind], name)] for kind, names in words(ATTRIBUTES).items()}
    assert found == words(ATTRIBUTES)


def test_commands_and_flags():
    context = click.Context(cli)
    commands = {name: cli.get_command(context, name).params for name in cli.list_commands(context)}
    flags = {
        name: sorted(flag for parameter in parameters for flag in parameter.opts if flag.startswith("-"))
        for name, parameters in commands.items()
    }
    assert flags == words(FLAGS)


def test_methods_and_their_arguments():
    assert {name: sorted(kind.load().declared()) for name, kind in STAGES.items()} == words(METHOD_ARGUMENTS)


def test_settings_variables_and_the_words_that_programs_test_for():
    source = "".join(path.read_text("utf-8") for path in Path(whyrank.__file__).parent.rglob("*.py"))
    found = {
        "whyrank.toml": [key.replace("_", "-") for key in KEYS],
        "environment": {*re.findall(r'"(WHYRANK_\w+)"', source), cluster.USER, cluster.PASSWORD, cluster.CA},
        "measures": [family.name for family in FAMILIES],
        "causes": CAUSES,
        "reasons": REASONS,
    }
    assert {kind: sorted(names) for kind, names in found.items()} == words(WORDS)


def test_routes(reply):
    routes = {
        f"{verb.upper()} {path}": sorted(parameter["name"] for parameter in operation.get("parameters", ()))
        for path, operations in reply("/openapi.json")["paths"].items()
        for verb, operation in operations.items()
    }
    assert routes == words(ROUTES)


@pytest.mark.parametrize(("asked", "way", "keys"), JSON_KEYS, ids=[f"{row[0]}: {row[1]}" for row in JSON_KEYS])
def test_json_keys(reply, asked, way, keys):
    value = reply(asked)
    for key in filter(None, way.split(".")):
        value = value[key][0] if isinstance(value[key], list) else value[key]
    assert sorted(value) == sorted(keys.split())


@pytest.mark.integration
def test_mcp_tools():
    from whyrank.integrations.mcp import create_server

    tools = asyncio.run(create_server(Confined(whyrank.Index.build(NOTES))).list_tools())
    assert {tool.name: sorted(tool.input_schema["properties"]) for tool in tools} == words(TOOLS)


@pytest.mark.integration
def test_retrievers():
    from whyrank.integrations import langchain, llamaindex

    assert langchain.__all__ == llamaindex.__all__ == ["WhyrankRetriever"]
    assert list(langchain.WhyrankRetriever.__annotations__) == [
        "index",
        "k",
        "method",
        "where",
        "budget",
        "count",
        "neighbours",
    ]
    assert spelt(llamaindex.WhyrankRetriever.narrow) == "*, where=None, filters=None, history=None"
    assert spelt(llamaindex.WhyrankRetriever) == (
        "index, *, similarity_top_k=None, method=None, where=None, filters=None, callback_manager=None, "
        "budget=None, count=None, neighbours=0, history=None"
    )


def test_the_manual_names_all_of_this():
    page = set(re.findall(r"[\w-]+", (ROOT / "docs" / "interface.md").read_text("utf-8")))
    tables = [*SIGNATURES, *ATTRIBUTES.values(), *FLAGS, *FLAGS.values(), *METHOD_ARGUMENTS, *METHOD_ARGUMENTS.values()]
    tables += [NAMES, *TOOLS, *ROUTES, *(WORDS[kind] for kind in ("whyrank.toml", "environment", "reasons"))]
    tables += [keys for asked, _, keys in JSON_KEYS if asked not in (EVAL, COMPARE)]  # evaluating.md has a report's.
    assert set(re.findall(r"[\w-]+", " ".join(tables))) - page == set()


def test_the_manual_lists_every_limit():
    page = (ROOT / "docs" / "formats.md").read_text("utf-8")
    assert [name for name in vars(limits) if name.isupper() and f"`{name}`" not in page] == ["MEGABYTE"]
