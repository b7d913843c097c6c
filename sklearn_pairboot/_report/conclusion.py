"""The result in at most 120 words, none of which claims more than the tables do."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from scipy.special import bdtrc

from .._notice import WHOLE_COHORT
from .._result.backtest import is_in_conclusion
from .._result.gate import unmet_margins
from .._result.reasons import in_words
from .._result.table import Row, grouped, has_no_spread
from . import declines, runs, studies
from .blocks import printable
from .thresholds import spans
from .voice import LEVEL_PLACES, OFF_TARGET, Voice, brief
from .wording import capitalised, counted, listing, number, quoted, share

_MOST_WORDS = 120
_ROUNDING = 1e-9
_WORD_LENGTH = 7  # so that a long name without spaces takes its share too
# Whether it is a tally, and its room for metrics and for models. Metrics give way first.
_DRAFTS = [(False, *rooms) for rooms in [(40, 40), (14, 40), (7, 14), (3, 14), (3, 7), (3, 3)]]
_DRAFTS += [(True, *rooms) for rooms in [(40, 40), (7, 40), (3, 40), (3, 14), (3, 7), (3, 3)]]
_DRAFTS += [(True, 0, 3), (True, 0, 2), (False, 0, 0), (True, 0, 0)]
_MOST_WATCHED = {40: 6, 14: 4, 7: 3, 3: 2, 0: 0}
_ADJUSTMENT = "adjustment for multiple comparisons"
_CLAUSES = {
    "beats margin": "{subject}better{than} by more than the margin on {metrics}",
    "better": "{subject}better{than} on {metrics}",
    "loss exceeds margin": "{subject}worse{than} by more than the margin on {metrics}",
    "worse": "{subject}worse{than} on {metrics}",
    "better*": "{subject}better{than} on {metrics} only before {adjustment}",
    "worse*": "{subject}worse{than} on {metrics} only before {adjustment}",
    "unresolved": "the difference{between} is unresolved on {metrics}",
    "none": "there is no verdict{on} for {metrics}{why}",
    "loss may exceed margin": "a loss beyond the margin is not ruled out on {metrics}",
    "equivalent": "equivalence within the margin is shown on {metrics}",
    "non-inferior": "non-inferiority is shown on {metrics}",
}
_WEAKER = {"beats margin": "non-inferior", "loss exceeds margin": "loss may exceed margin"}
_STANDINGS = {
    "mixed": "wins and losses",
    "better": "wins and no clear loss",
    "worse": "losses and no clear win",
    "unresolved": "no clear difference",
    "none": "no verdict",
}
TOLD_ELSEWHERE = ("not_significant_after_adjustment", "worse_in_segment", "different_metrics")


def _length(text: str) -> float:
    return max(len(text.split()), len(printable(text)) / _WORD_LENGTH)


def conclusion(say: Voice) -> tuple[list[str], list[str]]:
    """The findings and the worries, in the fullest draft that fits. The last always does."""
    unmet = unmet_margins(say.result)
    for is_tally, metric_room, room in _DRAFTS:
        draft = Draft(say, unmet, metric_room, room)
        findings, worries = list(map(capitalised, draft.findings(is_tally))), draft.worries()
        if (spare := _MOST_WORDS - 1 - _length(" ".join(findings + worries))) >= 0:
            break
    asides = " ".join(draft.asides())
    return findings + [asides] * (0 < _length(asides) < spare - 1), worries


def _with_rest(say: Voice, parts: list[str], n: int, one: str, many: str) -> str:
    rest = f"{say.segments} show {n:,}{' more' * bool(parts)} {many if n > 1 else one}"
    return "; ".join(parts + [rest] * bool(n)) + "."


class Draft:
    """Sentences in which a list of names takes at most its room in words, and the rest are counted.

    Two lists share a clause only if it holds for every pair of their members.
    """

    def __init__(
        self, say: Voice, unmet: set[tuple[str, str]], metric_room: int, room: int
    ) -> None:
        self.say, self.result, self.unmet = say, say.result, unmet
        self.metric_room, self.room = metric_room, room
        rows = [r for r in say.result.tables.results.overall if say.metric(r).can_be_won]
        self.rows = [row for row in rows if row["challenger"] not in say.result.unchanged]

    @staticmethod
    def alike(rows: list[Row], key: str, other: str) -> list[list[Row]]:
        """Groups of rows, in each of which every `key` occurs with every `other`."""
        groups: dict[frozenset[str], list[Row]] = defaultdict(list)
        for own in grouped(rows, key).values():
            groups[frozenset(row[other] for row in own)] += own
        return list(groups.values())

    def named(self, names: list[str], noun: str = "", room: int | None = None) -> str:
        room = self.room if room is None else room
        n_fitting = sum(n <= room for n in accumulate(map(_length, names)))
        return listing(names, n_fitting) if n_fitting else noun and counted(len(names), noun)

    def models(self, *names: str) -> str:
        room = max(self.room, 2 * (len(names) == 1))
        if shown := self.named([quoted(name) for name in names], room=room):
            return shown
        roles: dict[tuple[str, ...], str] = {(self.result.baseline,): "the baseline"}
        roles |= {tuple(self.result.challengers): "the challenger" + "s" * (len(names) > 1)}
        return roles.get(names, counted(len(names), "model"))

    def metrics(self, rows: list[Row]) -> str:
        keys, names = list(grouped(rows, "metric")), []
        for key in keys:
            run = self.result.run_of(key)
            if run != key and run in self.result.thresholds:
                where = spans(self.result.thresholds[run], keys, is_brief=self.metric_room <= 7)
                names.append(f"{self.say.names[run]} at {where}")
                continue
            is_whole = run != key and set(self.result.horizons[run]) <= set(keys)
            names.append(self.say.names[run if is_whole else key] + " at every horizon" * is_whole)
        shown = self.named(list(dict.fromkeys(names)), room=self.metric_room)
        return shown or counted(len(keys), "metric")

    def on_and_for(self, said: str, levels: list[Row]) -> list[str]:
        """A clause for each set of models that share their metrics among these rows."""
        alike = self.alike(levels, "model", "metric")
        if alike[1:] and self.metric_room <= 3:
            return [f"{said} on some metric for {self.models(*grouped(levels, 'model'))}"]
        return [
            f"{said} on {self.metrics(own)} for {self.models(*grouped(own, 'model'))}"
            for own in alike
        ]

    def findings(self, is_tally: bool) -> Iterator[str]:
        result, say = self.result, self.say
        if result.design.is_refitted:
            seen = result.design.training_share  # release 0.1.0 did not record it
            saw = f"; a fit saw {share(seen)} of the {say.unit}s on average" if seen else ""
            yield f"This is about training procedures, not fitted models{saw}."
        yield from runs.findings(result)
        yield from studies.findings(result)
        if early := [
            n for n in (result.design.n_fits or {}).values() if n != result.design.most_fits
        ]:
            fits = " to ".join(map(str, sorted({min(early), max(early)})))
            yield f"A race stopped {counted(len(early), 'model')} after {fits} fits."
        if not result.challengers:
            rows, interval = result.tables.scores.overall, result.settings.interval_name()
            scores = [
                f"{say.score(r)} on {say.names[r['metric']]} ({interval}: {say.interval(r)})"
                for r in rows
            ]
            who = self.named([quoted(result.baseline)]) or "the model"
            yield f"{who} scores {self.named(scores) or 'as shown below'}."
        is_tally &= bool(self.rows)
        yield from self.tally() if is_tally else self.each_challenger()
        if result.design.n_studies and (unsure := list(filter(studies.may_reverse, self.rows))):
            which = f" on {self.metrics(unsure)}" if len(result.challengers) == 1 else " for some"
            yield f"In a new study it may go the other way{which}."
        if names := result.unchanged:
            yield f"{self.models(*names)} {'are' if names[1:] else 'is'} unchanged."
        rows = result.tables.results.overall
        if neutral := [row for row in rows if say.ideal(row["metric"]) == "no winner"]:
            is_asked = not is_tally and any(say.metric(row).margin is not None for row in neutral)
            rest = ", and no margin can be met there" * is_asked
            yield f"No winner can be named on {self.metrics(neutral)}{rest}."
        yield from self.calibration(with_margins=not is_tally or self.room > 3)

    def each_challenger(self) -> Iterator[str]:
        """A sentence for each set of challengers of which the same can be said."""
        alike, say = defaultdict(list), self.say
        for name, rows in grouped(self.rows, "challenger").items():
            alike[tuple(map(say.verdict, rows))].append((name, rows))
        for members in alike.values():
            by_clause, old = defaultdict(list), self.models(self.result.baseline)
            for row in members[0][1]:
                clauses = {verdict := say.starred(row), say.margin_claim(row)}
                for claim in [claim for claim in _WEAKER if claim in clauses]:
                    clauses = {verdict, _WEAKER[claim]} if verdict.endswith("*") else {claim}
                for clause in clauses:
                    by_clause[clause].append(row)
            new = listing([quoted(name) for name, _ in members], len(members))
            new = self.models(members[0][0]) if len(self.result.models) == 2 else new
            words = {"subject": f"{new} {'are' if members[1:] else 'is'} ", "than": f" than {old}"}
            words |= {"between": f" of {new} from {old}", "on": f" on {new}"}
            said, adjustment = [], _ADJUSTMENT if self.metric_room > 7 else "adjustment"
            if self.metric_room <= 3 and any(name == members[0][0] for _, name in self.unmet):
                by_clause["equivalent"] = by_clause["non-inferior"] = []  # it fails regardless
            for key in filter(by_clause.get, _CLAUSES):
                by_reason = defaultdict(list)
                for row in by_clause[key]:
                    by_reason[self.named([say.why(row)]) if key == "none" else ""].append(row)
                for why, rows in by_reason.items():
                    facts = {"metrics": self.metrics(rows), "why": why and f" ({why})"}
                    said.append(_CLAUSES[key].format(adjustment=adjustment, **facts, **words))
                    words = dict.fromkeys(words, "")
            yield "; ".join(said) + "."

    def tally(self) -> Iterator[str]:
        by_name, standings = grouped(self.rows, "challenger"), defaultdict(list)
        verdicts = {name: list(map(self.say.starred, rows)) for name, rows in by_name.items()}
        gains = {name: rows[0]["improvement"] or 0 for name, rows in by_name.items()}
        leads = {name: own.count("better") - own.count("worse") for name, own in verdicts.items()}
        shown = {name: quoted(cut) for name, cut in brief(list(self.result.models), 36).items()}
        for name in sorted(by_name, key=lambda k: (-leads[k], -gains[k])):
            found = {"unresolved" if "*" in verdict else verdict for verdict in verdicts[name]}
            found |= {"mixed"} if {"better", "worse"} <= found else set()
            standings[next(filter(found.__contains__, _STANDINGS))].append(shown[name])
        parts, is_single = [], len(self.rows) == len(by_name)
        for standing, names in standings.items():
            said = f"{'have' if names[1:] else 'has'} {_STANDINGS[standing]}"
            if is_single and standing != "none":
                said = f"{'are' if names[1:] else 'is'} {standing}"
            who = self.named(names[::-1] if standing == "worse" else names)
            who *= standing in ("better", "mixed", "worse")
            parts.append(f"{len(names)} {said}{who and f' ({who})'}")
        yield (
            f"Of {counted(len(by_name), 'challenger')} to {self.models(self.result.baseline)} "
            f"on {self.metrics(self.rows)}, after {_ADJUSTMENT}, {'; '.join(parts)}."
        )
        if any(metric.margin is not None for metric in self.result.metrics.values()):
            failing = by_name.keys() & {name for _, name in self.unmet}
            who = self.named([shown[name] for name in by_name if name in failing])
            rest = f" (not {who})" * (0 < len(failing) < len(by_name) and bool(who))
            yield f"Non-inferior at every margin: {len(by_name) - len(failing)} of them{rest}."

    def meaning(self, level: Row) -> str:
        if self.room <= 3:
            return "calibration is off"
        return self.say.miscalibration(level) or f"the level of {self.metrics([level])} is off"

    def is_ratio(self, level: Row) -> bool:
        metric = self.say.metric(level)
        return metric.calibration_measure == "observed_expected" and metric.target == 1

    def calibration(self, *, with_margins: bool) -> Iterator[str]:
        result, say = self.result, self.say
        levels = [row for row in result.tables.calibration.overall if say.metric(row).has_status]
        off = [{**row, "said": self.meaning(row)} for row in levels if row["status"] in OFF_TARGET]
        parts = [
            f"{said} for {self.models(*grouped(own, 'model'))}"
            + self.ratios([row["score"] for row in own if self.is_ratio(row)])
            for said, own in grouped(off, "said").items()
        ]
        parts += self.on_and_for("there is no verdict", grouped(levels, "status").get("none", []))
        judged = set(result.challengers) - set(result.unchanged)
        tested = [r for r in levels if say.metric(r).margin is not None and r["model"] in judged]
        unmet = [row for row in tested if (row["metric"], row["model"]) in self.unmet]
        if unmet and (with_margins or not parts):
            parts += self.on_and_for("calibration within the margin is not shown", unmet)
        parts = parts or ["no overall miscalibration is shown"]
        if with_margins and not unmet:
            parts += self.on_and_for("calibration within the margin is shown", tested)
        yield from ["; ".join(parts) + "."] * bool(levels)

    def worst_first(self, rows: list[Row]) -> list[Row]:
        """By the loss, or the distance from the target, in the metric's overall standard errors."""
        scores, old = self.result.tables.scores.overall, self.result.baseline
        unit = {row["metric"]: row["std_error"] or 1 for row in scores if row["model"] == old}

        def size(row: Row) -> float:
            gap = row["difference"] if "difference" in row else row["score"] - row["target"]
            return abs(gap) / unit[row["metric"]]

        return sorted(rows, key=size, reverse=True)

    def segments(self, rows: list[Row]) -> str:
        return self.named(list(grouped(rows, "segment")), self.say.segment)

    def losses(self) -> str:
        """The largest loss in a segment, then the largest of those that survive adjustment."""
        say, most = self.say, _MOST_WATCHED[self.metric_room]
        known = {(r["challenger"], r["metric"]) for r in self.rows if say.starred(r) == "worse"}
        rows = [row for row in self.result.tables.results.in_segments if row["verdict"] == "worse"]
        if all((row["challenger"], row["metric"]) in known for row in rows):
            return ""
        rows = self.worst_first(rows)
        firm = [row for row in rows[1:] if say.starred(row) == "worse"]
        kept = (rows[:1] + firm if firm or say.starred(rows[0]) == "worse" else rows)[:most]
        marked: list[Row] = [{**row, "kind": (row["challenger"], say.starred(row))} for row in kept]
        parts = []
        for (name, verdict), alike in grouped(marked, "kind").items():
            groups = self.alike(alike, "metric", "segment")
            where = ", and ".join(f"in {self.segments(g)} on {self.metrics(g)}" for g in groups)
            only = "only before adjustment, " * (verdict != "worse")
            # Of a window, "worse" alone would read as worse than before.
            is_dated = any(self.result.segments[row["segment"]].is_window for row in alike)
            than = f" than {self.models(self.result.baseline)}" * is_dated
            parts.append(f"{only}{self.models(name)} is worse{than} {where}")
        return _with_rest(say, parts, len(rows) - len(kept), "loss", "losses")

    def drifts(self) -> str:
        """The levels furthest from their target in a segment; the baseline's if no other's is."""
        table, old = self.result.tables.calibration, self.result.baseline
        whole = {(row["model"], row["metric"], row["status"]): row for row in table.overall}

        def is_known(row: Row) -> bool:
            same = whole.get((row["model"], row["metric"], row["status"]))
            return same is not None and same["ci_low"] <= row["score"] <= same["ci_high"]

        rows = [row for row in table.in_segments if self.say.starred(row) in OFF_TARGET]
        if all(map(is_known, rows)):
            return ""
        ranked = self.worst_first([row for row in rows if row["model"] != old] or rows)
        kept = ranked[: _MOST_WATCHED[self.metric_room]]
        marked: list[Row] = [{**row, "kind": (self.meaning(row), row["model"])} for row in kept]
        parts = [
            f"{said} for {self.models(name)} in {self.segments(own)}"
            + self.ratios([row["score"] for row in own if self.is_ratio(row)])
            for (said, name), own in grouped(marked, "kind").items()
        ]
        rest = _with_rest(
            self.say, parts, len(rows) - len(kept), "level off target", "levels off target"
        )
        return f"before adjustment, {rest}"

    def backtest(self) -> str:
        """Its misses: of the whole cohort, or else of more segments than chance would give."""
        result, table = self.result, self.result.tables.backtest
        if not is_in_conclusion(result):
            return ""
        parts = [
            f"{self.say.meaning('observed_expected', status)} for "
            + self.models(*grouped(own, "model"))
            + self.ratios([row["ratio"] for row in own])
            for status, own in grouped(table.overall, "status").items()
            if status in OFF_TARGET
        ]
        if parts:
            return f"In the backtest, {'; '.join(parts) if self.room > 3 else 'the level is off'}."
        judged = grouped([row for row in table.in_segments if row["status"] != "none"], "model")
        off = {k: [r for r in own if r["status"] in OFF_TARGET] for k, own in judged.items()}
        alpha = result.settings.alpha
        names = [k for k in off if bdtrc(len(off[k]) - 1, len(judged[k]), alpha) < alpha / len(off)]
        where = self.segments(off[names[0]]) if len(names) == 1 else f"several {self.say.segments}"
        return f"The backtest is off for {self.models(*names)} in {where}." if names else ""

    def ratios(self, values: list[float]) -> str:
        """The range of some values of observed/expected, where there is room."""
        ends = dict.fromkeys(
            number(end(values), LEVEL_PLACES, "", [1]) for end in (min, max) if values
        )
        return f" (observed/expected {' to '.join(ends)})" * (bool(ends) and self.metric_room > 7)

    def useless(self) -> str:
        """Challengers, or a lone model, whose net benefit is no more than without any model."""
        result, everyone = self.result, self.say.treat_all
        rows = [
            row
            for row in result.tables.scores.overall
            if row["model"] in (result.challengers or result.models)
            and (simple := everyone.get((WHOLE_COHORT, row["metric"]))) is not None
            and row["score"] is not None
            and row["score"] <= max(simple, 0) + _ROUNDING
        ]
        if not rows:
            return ""
        is_simple = self.metric_room > 3 and len(self.alike(rows, "model", "metric")) == 1
        where = f"on {self.metrics(rows)}" if is_simple else "at some thresholds"
        who = self.models(*grouped(rows, "model"))
        return f"Treating all or none does at least as well as {who} {where}."

    def worries(self) -> list[str]:
        """Declines and misses of level; what the segments show; what the diagnostics doubt."""
        result, found = self.result, list(filter(None, [self.losses(), self.drifts()]))
        flat = [row for row in result.tables.results if has_no_spread(row)]
        changed = [r for r in flat if not result.is_unchanged(r["challenger"], r["segment"])]
        told = TOLD_ELSEWHERE + ("zero_spread",) * bool(flat and not changed)
        doubts = [notice for notice in result.notices if notice.code not in told]
        overall = [notice for notice in doubts if notice.segment == WHOLE_COHORT]
        if kinds := list(dict.fromkeys(in_words(notice.code) for notice in overall or doubts)):
            what = self.named(kinds, "problem")
            found[1:] = [
                f"The diagnostics warn of {what}{f' in {self.say.segments}' * (not overall)}."
            ]
        grave = [*declines.over_time(self), *filter(None, [self.useless(), self.backtest()])]
        if grave and not self.metric_room:  # in the last drafts it takes the segments' place
            grave, found = grave[:1], found[-1:] * bool(kinds)
        apart = declines.between_samples(self)
        n_of_segments = len(found) - bool(kinds)
        found[n_of_segments:n_of_segments] = [apart] * bool(apart)
        return list(map(capitalised, grave + found))

    def asides(self) -> Iterator[str]:
        tables, segments = self.result.tables, self.result.segments
        tested = {row["reference"] for row in tables.contrasts if row["p_adjusted"] is not None}
        fallen = {row["reference"] for row in tables.declines}
        if any(segments[k].is_window for k in tested) and not any(
            segments[k].is_window for k in fallen
        ):
            yield "No decline over the windows is shown."
        if any(r["verdict"] == "unresolved" and not r.get("equivalent") for r in self.rows):
            yield "Unresolved does not mean equal."
        if len({row["challenger"] for row in self.rows if row["verdict"] == "better"}) > 1:
            yield "The challengers were not tested against each other."
