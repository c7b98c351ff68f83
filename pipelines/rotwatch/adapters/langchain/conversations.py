"""Decides which conversation a model call belongs to, and notes what each conversation was handed."""

from itertools import pairwise
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages

from rotwatch.adapters.langchain.memo import MessageMemo
from rotwatch.adapters.langchain.messages import to_message
from rotwatch.adapters.langchain.run_tree import Conversation, Place, Span, history_in, place_below
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message, mentions_summary, to_json


class Conversations:
    def __init__(self, run: RunBuilder, memo: MessageMemo) -> None:
        self._run = run
        self._memo = memo
        self._by_last_reply: dict[int, list[Conversation]] = {}

    def of_call(self, place: Place, metadata: dict[str, Any], prompt: list[int]) -> Conversation:
        role = place.role(metadata)
        if role in ("summarizer", "other"):
            continued = self._continued(role, place.node_name, prompt) if role == "other" else None
            return continued or self._start(role, place.node_name, self.owner(place, metadata), metadata)
        graph = place.graph
        if graph and graph.is_agent:
            conversation = self._of_agent(graph, place, metadata)
            if self._is_aside(conversation, prompt):
                return self._start("other", place.node_name, conversation, metadata)
            return conversation
        state = self._numbers(history_in(place.node.inputs)) if place.node else []
        found = self._continued(role, place.node_name, state + prompt)
        agent = found or (self.owner(place, metadata) if graph and graph.conversations else None)
        if agent and self._asks_for_a_summary(agent, prompt):
            return self._start("other", place.node_name, agent, metadata)
        if found is None:
            found = self._start(role, place.node_name, place.tool.requester if place.tool else None, metadata)
            self._hand_first_prompt(found, place, prompt, state)
        else:
            self._hand_new_questions(found, prompt, state)
        if graph:
            graph.conversations[place.node_name] = found
        return found

    def owner(self, place: Place, metadata: dict[str, Any]) -> Conversation | None:
        """The conversation that a summariser, a tool or a helper model works for."""
        graph = place.graph
        if graph and graph.is_agent:
            return self._of_agent(graph, place, metadata)
        if graph and graph.conversations:
            return max(graph.conversations.values(), key=lambda conversation: conversation.last_call or 0)
        return place.tool.requester if place.tool else None

    def note_reply(self, conversation: Conversation, reply: int) -> None:
        if conversation.last_reply is not None:
            self._by_last_reply[conversation.last_reply].remove(conversation)
        conversation.last_reply = reply
        self._by_last_reply.setdefault(reply, []).append(conversation)

    def hand(self, conversation: Conversation, message: int, source: str) -> None:
        self._run.hand(conversation.number, message, source)
        conversation.seen.add(message)

    def _of_agent(self, graph: Span, place: Place, metadata: dict[str, Any]) -> Conversation:
        """An agent's invocation is one conversation, which an earlier turn may have begun."""
        if "model" not in graph.conversations:
            history = self._numbers(history_in(graph.opening_state))
            # The summarised part of the state may be where the last reply is.
            whole_state = history_in({"messages": graph.opening_state.get("messages")})
            everything = self._numbers(whole_state) if self._by_last_reply else []
            tool = place_below(graph).tool
            arguments = _given_messages(graph.inputs)
            conversation = self._continued(place.agent_role, "model", everything)
            if not conversation or (len(arguments) == len(everything) and self._starts_over(conversation, everything)):
                conversation = self._start(place.agent_role, "model", tool.requester if tool else None, metadata)
            given = {to_message(message)._replace(message_id=None) for message in arguments}
            messages = [message for message in history_in(graph.opening_state) if isinstance(message, BaseMessage)]
            for index, (number, message) in enumerate(zip(history, messages, strict=True), start=1):
                from_caller = to_message(message)._replace(message_id=None) in given
                if number not in conversation.seen or (from_caller and index == len(history)):
                    self.hand(conversation, number, "caller" if from_caller else "checkpoint")
            graph.conversations["model"] = conversation
        return graph.conversations["model"]

    def _continued(self, role: str, node: str | None, history: list[int]) -> Conversation | None:
        """The conversation whose last reply this history holds."""
        for message in reversed(history):
            candidates = [
                conversation
                for conversation in self._by_last_reply.get(message, ())
                if (conversation.role, conversation.node_name) == (role, node) and self._fits(conversation, history)
            ]
            if candidates:
                return max(candidates, key=lambda conversation: len(conversation.seen.intersection(history)))
        return None

    def _fits(self, conversation: Conversation, history: list[int]) -> bool:
        """Two conversations may end in the same words, but then another question stands before them."""
        if conversation.last_reply in conversation.last_prompt:
            return (conversation.last_prompt[-1], conversation.last_reply) in pairwise(history)
        if self._is_midway(conversation):
            return True
        before_reply = history[: history.index(conversation.last_reply or 0)]
        questions = [message for message in before_reply if self._row(message)["role"] == "user"]
        if not questions or questions[-1] in conversation.seen:
            return True
        return mentions_summary(self._row(questions[-1])["text"])

    def _starts_over(self, conversation: Conversation, history: list[int]) -> bool:
        """Whether the history that a caller passes on is another one than the agent last sent."""
        gone = [self._row(message) for message in set(conversation.last_prompt).difference(history)]
        # Without a checkpointer Deep Agents forgets its summary, and is given the originals again.
        forgets_summary = any(row["is_summary"] for row in gone)
        # Chat apps and pipelines pass on the questions and answers without the lookups.
        return forgets_summary or (
            any(row["role"] == "tool" for row in gone)
            and not any(row["role"] == "user" for row in gone)
            and not any(self._row(message)["role"] == "tool" for message in history)
        )

    def _start(
        self, role: str, node: str | None, parent: Conversation | None, metadata: dict[str, Any]
    ) -> Conversation:
        thread, agent = metadata.get("thread_id"), metadata.get("lc_agent_name")
        number = self._run.add(
            "conversations",
            role=role,
            parent=parent and parent.number,
            parent_call=parent and parent.last_call,
            agent=None if agent is None else str(agent),
            thread_id=None if thread is None else str(thread),
        )
        return Conversation(number, role, node)

    def _hand_first_prompt(self, conversation: Conversation, place: Place, prompt: list[int], state: list[int]) -> None:
        """Outside an agent loop the first prompt is taken as given, unless it is a graph's history, trimmed."""
        for message in dict.fromkeys(self._trimmed_history(place, prompt, state) + prompt):
            if self._row(message)["role"] not in ("system", "tools"):
                self.hand(conversation, message, "caller")
        if place.root and not place.tool and place.root.inputs is not None and not state:
            self._run.hand(
                conversation.number, self._run.message(Message("user", to_json(place.root.inputs))), "argument"
            )

    def _trimmed_history(self, place: Place, prompt: list[int], state: list[int]) -> list[int]:
        """The graph's history, if the prompt ends as it does and holds no summary that could stand for the rest."""
        opening = self._numbers(history_in(place.graph.opening_state)) if place.graph else []
        for history in (opening, state):
            if len(history) > 2 and prompt[-2:] == history[-2:]:
                added = [self._row(message) for message in set(prompt).difference(history)]
                if not any(row["role"] != "tools" and "summar" in (row["text"] or "").lower() for row in added):
                    return history
        return []

    def _asks_for_a_summary(self, conversation: Conversation, prompt: list[int]) -> bool:
        """Whether a loop, between a request and the next step, has its history summarised by a model without tools."""
        if not prompt or self._has_tools(prompt) or not self._has_tools(conversation.last_prompt):
            return False
        instructions = [self._row(message) for message in (prompt[0], prompt[-1]) if message not in conversation.seen]
        return self._is_midway(conversation) and any(
            row["role"] != "tool" and mentions_summary(row["text"]) for row in instructions
        )

    def _hand_new_questions(self, conversation: Conversation, prompt: list[int], state: list[int]) -> None:
        """A new user message after the last reply is the next turn, unless the graph's state lacks it."""
        for message in reversed(prompt):
            if (
                message == conversation.last_reply
                or message in conversation.seen
                or conversation.last_reply not in prompt
            ):
                break
            if self._row(message)["role"] == "user" and (message in state or not state):
                self.hand(conversation, message, "caller")

    def _is_aside(self, conversation: Conversation, prompt: list[int]) -> bool:
        """Whether middleware is asking a model something of its own, as a guard or a home-made summariser does."""
        if not prompt or self._has_tools(prompt):
            return False
        if self._has_tools(conversation.last_prompt):
            # An agent may be denied its tools for a last answer, but it is still sent its latest results.
            return prompt[-1] not in conversation.seen and self._row(prompt[-1])["role"] != "tool"
        history = [message for message in prompt if self._row(message)["role"] != "system"]
        is_new = conversation.seen.isdisjoint(history) and not any(self._row(m)["is_summary"] for m in history)
        return bool(conversation.seen) and is_new

    def _is_midway(self, conversation: Conversation) -> bool:
        return conversation.last_reply is not None and bool(self._row(conversation.last_reply)["tool_calls"])

    def _has_tools(self, prompt: list[int]) -> bool:
        return bool(prompt) and self._row(prompt[0])["role"] == "tools"

    def _row(self, message: int) -> dict[str, Any]:
        return self._run.rows["messages"][(message,)]

    def _numbers(self, messages: list[Any]) -> list[int]:
        return self._memo.numbers(message for message in messages if isinstance(message, BaseMessage))


def _given_messages(inputs: Any) -> list[BaseMessage]:
    """The messages among an agent's arguments. A command that resumes it has none."""
    return convert_to_messages(history_in(inputs)) if isinstance(inputs, dict) else []
