"""An experiment made ready to run: its model checked, its tasks built, and each run's settings hashed."""

import hashlib
import json
import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

from rotwatch.errors import RotwatchError
from rotwatch.judge.review.models import server_name
from rotwatch.lab.experiment.code import code_of
from rotwatch.lab.experiment.job import Job, Slot
from rotwatch.lab.experiment.prompts import SUMMARY_ADDITIONS, SYSTEM_PROMPT, summary_prompt
from rotwatch.lab.experiment.scorer import Scorer
from rotwatch.lab.experiment.spec import MAX_RUNS, Arm, Experiment
from rotwatch.lab.experiment.task_groups import build_tasks, load_data
from rotwatch.lab.experiment.user_code import factory_keywords, load_factory, require_trigger_is_passed, source_digest
from rotwatch.lab.models.opening import LabModel
from rotwatch.sources.recorder.open_run import library_versions
from rotwatch.sources.recorder.tokenizer import token_counter
from rotwatch.wording import suggestion


class Setup:
    """An experiment that is ready to run. Whatever can be refused is refused here, before the store is touched."""

    def __init__(
        self,
        name: str,
        experiment: Experiment,
        data: Path | None = None,
        arms: Sequence[str] | None = None,
        limit: int | None = None,
        hosts: Sequence[str] = (),
    ) -> None:
        self.name, self.experiment = name, experiment
        self.model = LabModel(
            experiment.model,
            experiment.window,
            experiment.model_options,
            experiment.limits.seconds,
            max_tokens=experiment.max_tokens,
        )
        self.tokenizer = None if self.model.is_reference else experiment.tokenizer
        self.arms = {name: arm for name, arm in experiment.arms.items() if self.model.is_reference or not arm.inject}
        self.chosen_arms = self._choose(arms)
        self.hosts: list[str | None] = list(dict.fromkeys(hosts)) or [None]
        if hosts and not self.model.is_ollama:
            raise RotwatchError(f"--ollama-host needs an Ollama model, not {self.model.name}. Add --model ollama:NAME.")
        self._model_digests = {self.model.name: self._checked_digest(self.model, needs_tools=True)}
        self._arm_settings: dict[str, dict[str, Any]] = {}
        controls = [arm for arm in self.arms if experiment.policy.for_arm(arm).control]
        for arm in self.chosen_arms:
            self._settings_of(arm)
            if len(experiment.grid.get("trigger", ())) > 1 and arm not in controls:
                require_trigger_is_passed(self.arms[arm])
        if self.tokenizer:
            token_counter(self.tokenizer)
        self.scorer = Scorer.checked(experiment.scorer) if experiment.scorer else None
        self.data = load_data(experiment, data)
        self.tasks = {task.id: task for task in build_tasks(experiment, self.data)}
        self.chosen_tasks = list(self.tasks)[:limit]
        if len(self.chosen_arms) * len(self.chosen_tasks) * experiment.repeats > MAX_RUNS:
            raise RotwatchError(f"a batch holds at most {MAX_RUNS:,} runs. Lower 'repeats', or use --arms or --limit.")

    @cached_property
    def slots(self) -> set[Slot]:
        """Returns the runs asked for."""
        repeats = range(1, self.experiment.repeats + 1)
        return {Slot(arm, task, repeat) for arm in self.chosen_arms for task in self.chosen_tasks for repeat in repeats}

    def can_fill(self, slot: Slot) -> bool:
        return slot.arm in self.arms and slot.task in self.tasks and slot.repeat <= self.experiment.repeats

    def jobs(self, batch: str, slots: Iterable[Slot]) -> list[Job]:
        """Returns the jobs in a seeded order, in which every arm answers one task before any starts the next.

        A server that slows or changes during the night then touches all arms alike. Tasks take turns at the
        servers, so every arm gets the same share of each, and the arms that are compared on a task used the same one.
        """

        def draw(*labels: object) -> float:
            return random.Random(repr((self.experiment.seed, *labels))).random()

        in_order = sorted(slots, key=lambda slot: (slot.repeat, draw(slot.task, slot.repeat), draw(*slot)))
        hosts = dict(zip(dict.fromkeys((slot.task, slot.repeat) for slot in in_order), cycle(self.hosts)))
        return [self._job(batch, slot, hosts[slot.task, slot.repeat]) for slot in in_order]

    def plan(self, jobs: Sequence[Job]) -> dict[str, Any]:
        """Returns what the store keeps about the batch."""
        arms = [arm for arm in self.arms if any(job.slot.arm == arm for job in jobs)]
        policy = self.experiment.policy.model_dump(mode="json", exclude_defaults=True)
        policy["arms"] = {arm: rules for arm, rules in policy.get("arms", {}).items() if arm in arms}
        settings = self.experiment.model_dump(mode="json", exclude={"arms", "policy"}) | {
            "arms": {arm: self.arms[arm].model_dump(mode="json", exclude_defaults=True) for arm in arms},
            "code": {arm: code_of(self.arms[arm], self.experiment.window) for arm in arms},
            "data": self.data.credit if self.data else None,
            "data_hash": self.data.digest if self.data else None,
            "model_digests": self._model_digests,
            "versions": library_versions(),
        }
        runs = [{**job.slot._asdict(), "config_hash": job.config_hash} for job in jobs]
        return {"experiment": self.name, "settings": settings, "policy": policy, "runs": runs}

    def _choose(self, names: Sequence[str] | None) -> list[str]:
        for name in names or ():
            if name not in self.experiment.arms:
                raise RotwatchError(f"--arms: there is no arm '{name}'. {suggestion(name, self.arms)}")
        chosen = [name for name in self.arms if not names or name in names]
        if not chosen:
            raise RotwatchError("no arm is left: one with 'inject' runs only under the reference model. Add another.")
        return chosen

    def _checked_digest(self, model: LabModel, needs_tools: bool) -> str | None:
        hosts = self.hosts if model.is_ollama else [None]
        digests = {host: replace(model, host=host).check(needs_tools=needs_tools) for host in hosts}
        if len(set(digests.values())) > 1:
            held = ", ".join(f"{server_name(host)} has {(digest or 'none')[:12]}" for host, digest in digests.items())
            raise RotwatchError(f"the servers hold different weights for {model.name} ({held}). Pull it again on each.")
        return digests[hosts[0]]

    def _summarizer(self, arm: Arm) -> LabModel | None:
        if not (arm.summarizer or arm.summarizer_window or arm.summarizer_max_tokens):
            return None
        name = arm.summarizer if arm.summarizer and not self.model.is_reference else self.model.name
        same_provider = name.partition(":")[0] == self.model.name.partition(":")[0]
        return replace(
            self.model,
            name=name,
            options=self.model.options if same_provider else {},
            window=arm.summarizer_window or self.model.window,
            max_tokens=arm.summarizer_max_tokens or self.model.max_tokens,
        )

    def _settings_of(self, name: str) -> dict[str, Any]:
        """Returns all that sets an arm apart. The first call checks the arm's own model and code."""
        if name not in self._arm_settings:
            arm = self.arms[name]
            settings = arm.model_dump(mode="json", exclude_defaults=True)
            if arm.is_own:
                load_factory(arm)
                settings |= {"keywords": keywords} if (keywords := factory_keywords(arm)) else {}
                settings["source"] = source_digest(arm.agent)
            else:
                is_bundled = arm.summary_prompt in SUMMARY_ADDITIONS
                settings["prompts"] = [SYSTEM_PROMPT, summary_prompt(arm.summary_prompt) if is_bundled else None]
            if summarizer := self._summarizer(arm):
                self._model_digests[summarizer.name] = self._checked_digest(summarizer, needs_tools=False)
                settings["summarizer_digest"] = self._model_digests[summarizer.name]
            self._arm_settings[name] = settings
        return self._arm_settings[name]

    def _job(self, batch: str, slot: Slot, host: str | None) -> Job:
        experiment, arm, task = self.experiment, self.arms[slot.arm], self.tasks[slot.task]
        # Limits and the policy are left out: they don't change what a finished run did.
        shaped_by = [
            self._settings_of(slot.arm),
            [self.model.name, self._model_digests[self.model.name], self.model.options, self.model.window],
            [self.tokenizer, experiment.seed, self.data and self.data.digest, repr(task), *task.instructions],
        ]
        shaped_by += [[setting] for setting in (self.model.max_tokens, task.system_prompt) if setting]
        if self.scorer:
            shaped_by.append([self.scorer.name, self.scorer.digest, task.as_written])
        summarizer = self._summarizer(arm)
        return Job(
            batch=batch,
            slot=slot,
            arm=arm,
            task=task,
            model=replace(self.model, host=host),
            summarizer=summarizer and replace(summarizer, host=host),
            tokenizer=self.tokenizer,
            limits=experiment.limits,
            seed=experiment.seed,
            config_hash=hashlib.sha256(json.dumps(shaped_by, sort_keys=True, default=str).encode()).hexdigest()[:16],
            scorer=self.scorer,
        )
