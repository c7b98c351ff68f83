"""Gives its fate to each message that a step no longer sends: rewritten, summarised, offloaded, closed or lost."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile
from typing import Literal

from rotwatch.judge.grouping.links import RECENT
from rotwatch.judge.grouping.observed import ObservedMessage
from rotwatch.judge.ledger import successors, system_prompts
from rotwatch.judge.ledger.content import Content, ContentFinder, Rest, identity_of
from rotwatch.judge.ledger.steps import Step
from rotwatch.judge.ledger.stubs import Stubs
from rotwatch.judge.ledger.successors import Pairs
from rotwatch.judge.ledger.summaries import Summary, SummaryReader
from rotwatch.judge.reading.summaries.rewrites import is_a_field_of, is_a_notice, is_a_template, is_cut, wrapping_of
from rotwatch.judge.reading.summaries.shown import TELLING, Shown, search_key

Fate = Literal["rewritten", "summarised", "offloaded", "closed", "cleared", "removed", "unknown"]
_FOOTER_LINES, _LEAST_QUESTION = 20, 6


@dataclass
class Departure:
    step: Step
    message: ObservedMessage
    fate: Fate
    successor: ObservedMessage | None = None
    offload_path: str | None = None
    # For one that was summarised: whether the summariser was shown it, if the trace tells, and whether redaction may
    # have hidden that it was.
    was_shown: bool | None = None
    may_be_hidden: bool = False


@dataclass
class Account:
    """What a message that a harness made answers for: what it holds word for word, and what it took the place of."""

    carries: list[Content] = field(default_factory=list)
    stands_for: list[ObservedMessage] = field(default_factory=list)


class Ledger:
    """Gives a fate to each message that leaves one conversation. Takes its steps in order."""

    def __init__(self, reader: SummaryReader, stubs: Stubs) -> None:
        self._reader, self._stubs = reader, stubs
        self.departures: list[Departure] = []
        self.summaries: list[Summary] = []
        # A reminder that middleware adds is not history, and is not among these.
        self._tracked: set[ObservedMessage] = set()
        self._accounts: dict[ObservedMessage, Account] = defaultdict(Account)
        # The step that opened the latest turn, the requests by their ids, and the request that each result answers.
        self._turn: Step | None = None
        self._requests: dict[str | None, str] = {}
        self._answered: dict[ObservedMessage, str | None] = {}

    def settle(self, step: Step) -> None:
        made, prompt = step.made, step.call.prompt
        for message in step.arrivals:
            self._requests |= {request["id"]: identity_of(request) for request in message.requests}
            self._answered[message] = self._requests.get(message.tool_call_id)
        self._tracked.update(step.arrivals)
        gone = [message for message in step.gone if message in self._tracked]
        if gone or any(message.is_summary for message in made):
            self._account_for(step, gone)
        self._stubs.follow(step, lambda message: ContentFinder(prompt, [], self._answered).holder(message))
        # What ends a prompt may be a reminder, or the first words of the reply.
        self._tracked.update(
            m for m in made if m.role == "tool" or m.is_pin or (m.role != "user" and m is not prompt[-1])
        )
        self._turn = step if step.is_a_new_turn or step.previous is None else self._turn

    def _account_for(self, step: Step, gone: list[ObservedMessage]) -> None:
        made = step.made
        new, holders = set(made), self._holders(step, gone, made)
        pairs = successors.by_id(gone, made + [m for m in step.arrivals if m.role == "assistant" and m not in gone])
        for old, stub in pairs.items():
            # A figure or a word may stand anywhere by chance, even in the notice that it was cleared.
            is_short = old.role == "tool" and len(old.content) < TELLING and old.text != stub.text
            if is_short and (old.content not in stub.key or is_a_notice(stub.text)):
                holders.pop(old, None)
        taken = {*pairs.values(), *holders.values()}
        missing = [each for each in gone if not (each in holders or each in pairs or self._is_setup(each))]
        pairs |= successors.by_place(missing, step.call.prompt, holders, [each for each in made if each not in taken])
        taken.update(pairs.values())
        missing, free = [each for each in missing if each not in pairs], [each for each in made if each not in taken]
        swapped = successors.by_role(missing, free)
        copies = {
            each for each in made if missing and (each in pairs.values() or successors.is_a_copy(each, gone, holders))
        }
        if summary := self._reader.read(step, gone, missing if len(swapped) < len(missing) else [], new, copies):
            swapped = successors.by_role([message for message in missing if message.role == "tool"], free)
            new.discard(summary.message)
        pairs = {
            old: successor
            for old, successor in (pairs | swapped).items()
            if not summary or successor is not summary.message
        }
        closed = self._closed(step, missing, made, holders)
        departures = []
        for message in gone:
            holder, successor = holders.get(message), pairs.get(message)
            is_summarised = summary is not None and holder not in new and not successor
            if self._is_setup(message):
                departures += [] if holder else self._of_system_prompt(step, message, made, summary)
            elif is_summarised:
                departures.append(Departure(step, message, "summarised"))
            elif holder and not (successor and successor.offload_path):
                # Nothing has left if it is only sent under a new id.
                is_resent = holder in new and (holder.role, holder.text) == (message.role, message.text)
                if message.is_lookup or not is_resent:
                    departures.append(Departure(step, message, "rewritten", successor or holder))
            elif message in closed:
                departures.append(Departure(step, message, "closed"))
            elif successor:
                fate, reference = self._stubs.judge(step, message, successor)
                departures.append(Departure(step, message, fate, successor, reference))
            elif message.content or message.requests or message.is_hidden or message.attachments:
                departures.append(Departure(step, message, "removed"))
            self._pass_on(message, holder if holder in made or holder not in self._tracked else None, successor)
        self._keep_the_rest(step, holders, new)
        if summary:
            self._enter(summary, [each for each in departures if each.fate == "summarised"], holders)
        self.departures += departures

    def _is_setup(self, message: ObservedMessage) -> bool:
        return message.is_fixed and not self._accounts[message].stands_for

    def _holders(self, step: Step, gone: list[ObservedMessage], made: list[ObservedMessage]) -> Pairs:
        # A lookup that is made again may have the very same copy again.
        again = [each for each in step.call.prompt[-RECENT:] if each not in made and self._accounts[each].carries]
        finder = ContentFinder(step.call.prompt, made + again, self._answered)
        holders = {}
        for message in gone:
            account = self._accounts[message]
            if holder := finder.holder(message):
                holders[message] = holder
            elif (account.carries or account.stands_for) and self._is_accounted_for(message, finder.holder):
                found = filter(None, map(finder.holder, [*account.carries, *account.stands_for]))
                holders[message] = next(found, step.call.prompt[-1])
        # A request may be left out where its result is sent as text.
        as_text = {m.tool_call_id: holder for m, holder in holders.items() if holder.role != "tool" and holder in made}
        for message in gone:
            if message.requests and not message.content and all(each["id"] in as_text for each in message.requests):
                holders.setdefault(message, as_text[message.requests[0]["id"]])
        return holders

    def _is_accounted_for(self, message: ObservedMessage, is_found: Callable[[Content], object]) -> bool:
        """Whether a message is found: itself, all that it carries, or all that it stands for."""
        pending, followed = [message], {message}
        for each in pending:
            account = self._accounts[each]
            if not (is_found(each) or (account.carries and all(map(is_found, account.carries)))):
                if not (originals := [old for old in account.stands_for if old not in followed]):
                    return False
                pending += originals
                followed.update(originals)
        return True

    def _pass_on(
        self, message: ObservedMessage, holder: ObservedMessage | None, successor: ObservedMessage | None
    ) -> None:
        """Makes whatever now holds a message, or stands in its place, answer for it from here on."""
        old = self._accounts[message]
        if holder and not (self._is_setup(message) and holder.is_fixed):
            self._accounts[holder].carries += old.carries or [message]
            self._accounts[holder].stands_for += [message] * bool(old.stands_for)
            holder.holds_a_summary |= message.holds_a_summary
        if successor and successor is not holder:
            self._accounts[successor].stands_for.append(message)
        self._tracked.update(filter(None, (holder, successor)))

    def _keep_the_rest(self, step: Step, holders: Pairs, made: set[ObservedMessage]) -> None:
        """Tracks the newest input of a history that is sent as one text, which is what follows the last reply."""
        if not (
            step.previous and step.previous.prompt and (reply := step.previous.reply) and (last := holders.get(reply))
        ):
            return
        if last in made and last is step.call.prompt[-1] and last.role == "user":
            # The lines that end every prompt are not its own.
            footer = set(step.previous.prompt[-1].text.splitlines()[-_FOOTER_LINES:])
            lines = list(dropwhile(footer.__contains__, reversed(last.text.splitlines())))
            text = search_key("\n".join(reversed(lines)))
            rest = text.rpartition(reply.content or search_key(str(reply.requests[-1]["name"])))[2]
            self._accounts[last].carries += [Rest(rest)] * (len(rest) >= TELLING)

    def _closed(
        self, step: Step, missing: list[ObservedMessage], made: list[ObservedMessage], holders: Pairs
    ) -> set[ObservedMessage]:
        """Returns what only served a request now answered: all lookups, and what was sent with the question."""
        closed, turn, prompt = set[ObservedMessage](), self._turn, step.call.prompt
        kept = [*prompt, *(message for message, holder in holders.items() if holder in made)]
        was_answered = step.previous and step.previous.reply and step.previous.reply.content
        if step.is_a_new_turn and was_answered and not any(message.is_lookup for message in kept):
            closed.update(message for message in missing if message.is_lookup)
        if not turn or not (step.is_a_new_turn or step.number == turn.number + 1):
            return closed
        stayed = {*kept, *holders}.difference(missing)
        left = [at for at, message in enumerate(turn.questions) if message in stayed]
        for at, message in enumerate(turn.questions):
            # A document stands before its question, and a reminder after it, until the next reminder comes.
            is_a_document = step.is_a_new_turn and left and at < left[-1]
            if is_a_document or (left and step.brings_extras and (step.is_a_new_turn or at > left[0])):
                closed.add(message)
            elif step.is_a_new_turn and message not in holders:
                questions = [each for each in made if _is_a_field(message, each, prompt[-1])]
                # It need not be new, since the user may have asked the same before.
                questions += [each for each in prompt[-RECENT:-1] if _fills_the_template(message, each, prompt[-1])]
                questions = [m for m in questions if m.role == "user" and m.attachments >= message.attachments]
                closed.update([message] if questions else [])
                self._tracked.update(questions)
        return closed

    def _of_system_prompt(
        self, step: Step, old: ObservedMessage, made: list[ObservedMessage], summary: Summary | None
    ) -> list[Departure]:
        is_the_main_one, turn = step.previous is not None and old.text == step.previous.system, self._turn
        came_with_the_last_turn = step.is_a_new_turn and turn and turn.previous and old in turn.entered
        if came_with_the_last_turn and not (is_the_main_one or old.is_pin):
            return []
        if not (loss := system_prompts.loss_of(old, step, made, summary)):
            return []
        # A summary may take any but the main one, and that too if it was handed in with the turns.
        if summary and (old in self._reader.handed or not is_the_main_one):
            return [Departure(step, old, "summarised")]
        return [Departure(step, old, *loss)]

    def _enter(self, summary: Summary, replaced: list[Departure], holders: Pairs) -> None:
        """Opens a summary's account, and notes which of the replaced messages its summariser was shown."""
        readers = summary.by.readers
        shown_to_a_model = [message for call in readers if call.row["prompt_held"] != "part" for message in call.prompt]
        # A function's own inputs count unless it passed some of them on to a model, which then is the summariser.
        for given in filter(None, [shown_to_a_model, summary.shown_to_a_function]):
            is_shown = partial(_is_shown, Shown([message.key for message in given], len(readers) > 1), set(given))
            is_blinded = any(message.is_blinded for message in given)
            for each in replaced:
                each.was_shown = each.message in holders or self._is_accounted_for(each.message, is_shown)
                each.may_be_hidden = is_blinded or each.message.is_redacted
            if any((each.was_shown and each.message.text) or each.may_be_hidden for each in replaced):
                break
        account = self._accounts[summary.message]
        account.carries += (
            [search_key(summary.text)] if summary.text and summary.text != summary.message.text.strip() else []
        )
        account.stands_for += [each.message for each in replaced]
        self._tracked.add(summary.message)
        summary.message.holds_a_summary = True
        summary.step.arrivals = [message for message in summary.step.arrivals if message is not summary.message]
        self.summaries.append(summary)


def _fills_the_template(sent: ObservedMessage, kept: ObservedMessage, newest: ObservedMessage) -> bool:
    """Whether the history keeps a question without what is put around each for its own turn."""
    wrapping = wrapping_of(sent.text, kept.text)
    return wrapping is not None and any(wrapping) and is_a_template(wrapping, newest.text)


def _is_a_field(sent: ObservedMessage, kept: ObservedMessage, newest: ObservedMessage) -> bool:
    """Whether the history keeps a question without the document that it was sent with."""
    if not (wrapping := wrapping_of(sent.text, kept.text)):
        return not is_cut(sent.text, kept.text) and is_a_field_of(sent.text, kept.text)
    # With no label, and no like of it in the newest request, a paragraph is the user's own.
    is_the_users = "\n" not in newest.text.strip() and not set(":<>") & set("".join(wrapping))
    return not is_the_users and len(kept.content) >= _LEAST_QUESTION and is_a_field_of(sent.text, kept.text)


def _is_shown(shown: Shown, given: set[ObservedMessage], content: Content) -> bool:
    if isinstance(content, bytes):
        return shown.holds(content)
    # What redaction left of a text says nothing of the rest.
    if content in given or content.is_blinded:
        return content in given
    has_blocks = content.role != "tool" or content.attachments > 0
    return shown.holds(content.content) or (has_blocks and shown.holds_each_sentence(content.text))
