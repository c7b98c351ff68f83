"""A span holds a request as it was sent, with the messages that the server then hid."""

from importing.support import TASK, import_each, langsmith_trace, of_arm


def test_a_system_message_whose_turn_has_passed_is_not_in_the_prompt(tmp_path):
    trace = langsmith_trace()
    trace[1]["inputs"]["messages"] += [
        {"role": "system", "content": "Plan first.", "clear_at": "next_user_message"},
        {"role": "assistant", "content": "I will rename it."},
        {"role": "user", "content": "Go on."},
        {"role": "system", "content": "Edit now.", "clear_at": "next_user_message"},
    ]
    sent = of_arm(
        import_each(tmp_path, {"a": trace}), "a", "position, text", "prompts join messages using (run_id, message)"
    )
    assert [text for _, text in sent] == [TASK, "I will rename it.", "Go on.", "Edit now."]
