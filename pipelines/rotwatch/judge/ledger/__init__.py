"""Keeps a ledger of each run: everything that a conversation was given has one fate at each later step.

`steps` says what each step ought to send, `fates` accounts for what it did not, and `tables` writes that down for SQL
to judge. `content` finds a message's content in a prompt, `summaries` and `authors` tell a summary and who wrote it,
and `stubs` judges what stands in for one message.
"""
