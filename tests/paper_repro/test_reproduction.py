import re
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import pytest
import sympy

from dynamics import BudgetError, ProblemError
from dynamics.storage import load_result, save
from fwsp.cli.json_encoding import encode_json
from paper_repro import Reproduction, get_declared_claims, outline, page, reproduce, reproduction
from paper_repro.claims import Claim, ClaimSettings, Evaluation, PlotCall, claim, format_expression

DOCS = Path(__file__).parents[2] / "docs"


def test_names_are_read_in_any_case():
    assert [outcome.name for outcome in reproduce(["Footnote_2", "footnote-2"]).claims] == [
        "footnote-2"
    ]
    with pytest.raises(ProblemError, match="did you mean 'theorem-1'"):
        reproduce(["theorm-1"])


def test_a_seed_fixes_the_numbers():
    first, again, other = (reproduce(["scenarios"], seed=seed)["scenarios"] for seed in (1, 1, 2))
    assert first.as_dict() == again.as_dict() != other.as_dict()


def test_errata_do_not_affect_the_verdict():
    paper_claim, erratum = reproduce(["three-arm-gradient", "strict-order"]).claims
    assert (
        Reproduction([paper_claim, replace(erratum, verdict="refuted")], 0, False).verdict
        == "proved"
    )
    failed = Reproduction([replace(paper_claim, verdict="refuted"), erratum], 0, False)
    assert failed.verdict == "refuted"
    assert failed.sentence == "Claims: 1 refuted. Errata: 1 proved."


def test_the_page_is_drawn_from_a_saved_reproduction(tmp_path):
    save(reproduce(["three-arm-path", "strict-order"]), tmp_path / "saved.fwsp")
    file = page.write_reproduction(
        load_result(tmp_path / "saved.fwsp"), tmp_path, "fwsp reproduce <x>"
    )
    text = file.read_text(encoding="utf-8")
    assert "0.984412732442" in text and "Errata" in text and "reproduce &lt;x&gt;" in text
    file_names = {figure.name for figure in (tmp_path / "figures").iterdir()}
    assert {f"three-arm-flow.{kind}" for kind in ("pdf", "png", "csv")} <= file_names


def test_an_interrupted_reproduction_resumes_with_the_same_result(tmp_path, monkeypatch):
    names, evaluate, started = ["three-arm-path", "scenarios", "strict-order"], Claim.__call__, []
    expected = reproduce(names)

    def interrupt_once(self, settings):
        started.append(self.name)
        if len(started) == 3:
            raise KeyboardInterrupt
        return evaluate(self, settings)

    monkeypatch.setattr(Claim, "__call__", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        reproduce(names, out=tmp_path)
    resumed = reproduce(names, out=tmp_path)
    assert started[3:] == ["strict-order"]
    assert encode_json(resumed) == encode_json(expected)
    tables = []
    for name, result in {"resumed": resumed, "expected": expected}.items():
        page.write_reproduction(result, tmp_path / name, "")
        tables.append({file.name: file.read_text() for file in (tmp_path / name).rglob("*.csv")})
    assert tables[0] and tables[0] == tables[1]


def test_a_claim_is_reevaluated_if_inconclusive_or_under_other_settings(tmp_path, monkeypatch):
    verdicts = iter(["inconclusive", "holds", "refuted", "proved"])
    stub = claim("stub", "nowhere", "", claimed="")(lambda settings: Evaluation(next(verdicts), ""))
    monkeypatch.setattr(reproduction, "get_declared_claims", lambda: {"stub": stub})
    changes = [{}, {}, {}, {"seed": 1}, {"full": True}]
    actual = [reproduce(out=tmp_path, **change).verdict for change in changes]
    assert actual == ["inconclusive", "holds", "holds", "refuted", "proved"]


def test_a_saved_reproduction_can_call_only_plots(tmp_path):
    result = reproduce(["three-arm-gradient"])
    result.claims[0].figures = {"a": PlotCall("write_page", (tmp_path / "stray", "", "", [], {}))}
    with pytest.raises(ProblemError, match="Unknown plot"):
        page.write_reproduction(result, tmp_path, "")
    assert not (tmp_path / "stray").exists()


def test_the_summary_gives_the_citation_and_both_values():
    assert reproduce(["strict-order", "balance-fails"]).summary().splitlines()[:4] == [
        "balance-fails: proved (FWSP, case study (i))",
        "  claimed    D(p*, 2) < D(p*, 3)",
        "  computed   D(p*, 2) = 2/9 and D(p*, 3) = 2/3",
        "strict-order: erratum, our reading proved (FWSP, case study)",
    ]


def test_a_claim_that_runs_out_of_budget_is_inconclusive():
    @claim("endless", "nowhere", "It ends.", claimed="an end")
    def exhaust_budget(settings):
        raise BudgetError("Too many switches.")

    outcome = exhaust_budget(ClaimSettings())
    assert (outcome.verdict, outcome.detail) == ("inconclusive", "Too many switches.")


def test_exact_values_use_mathematical_notation():
    p1, p12 = sympy.symbols("p1 p12")
    assert format_expression(2 * p1**2 * p12 - sympy.sqrt(2)) == "2p₁²p₁₂ − √2"


def test_the_manual_lists_every_claim():
    listed = re.findall(r"^\| `(\w[\w-]+)` \|", (DOCS / "reproduce.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(get_declared_claims())


def test_the_theory_page_names_only_code_and_claims_that_exist():
    text = (DOCS / "theory.md").read_text("utf-8")
    rows = re.findall(r"^\|.*\|(.*)\|(.*)\|$", text.split("## From the papers")[1], re.M)
    code, claims = (re.findall("`(.*?)`", " ".join(column)) for column in zip(*rows))
    assert len([resolve_name(name) for name in code]) > 20
    assert set() < set(claims) <= set(get_declared_claims())
    for link in re.findall(r"\]\((\.\./.*?)\)", text):
        assert (DOCS / link).exists(), link


def test_the_outline_has_every_claim_and_sets_other_kinds_apart():
    claims = get_declared_claims()
    assert outline.TITLES.keys() == claims.keys()
    for chapter, titles in outline.CHAPTERS.items():
        kinds = {claims[name].kind for name in titles}
        apart = {"Errata": "erratum", "Clarifications": "clarification"}
        assert kinds == {apart.get(chapter, "comparison" if "Compar" in chapter else "claim")}


def test_many_claims_run_in_processes_and_are_summarised():
    names = [name for name in outline.TITLES if name.startswith(("three-arm", "footnote-2"))]
    names += ["strict-order", "greedy-steps"]
    result = reproduce(names)
    assert [outcome.name for outcome in result.claims] == names
    assert result["three-arm-tie"].as_dict() == reproduce("three-arm-tie").claims[0].as_dict()
    assert result.summary().strip() == result.sentence
    result.claims[0] = replace(result.claims[0], verdict="refuted")
    assert f"{names[0]}: refuted" in result.summary()
    assert all(name in result.format_details() for name in names)
