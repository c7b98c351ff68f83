-- Tests on text that several views share.

-- The file that a stub names in place of the content that was moved there.
create macro offload_path(body) as nullif(rtrim(coalesce(
    nullif(regexp_extract(
        left(body, 400),
        '(?i)(?:too (?:large|long|big)|offloaded|truncated|full (?:content|output|result))[^\n]{0,160}?'
        || '(?:saved|stored|written|moved|offloaded|content is)[^\n]{0,60}?[ :`"'']([.~]?/[^\s`"''\]>)]+)',
        1
    ), ''),
    regexp_extract(
        right(body, 600), '(?i)full (?:content|output|result) (?:is at|saved to):? ([.~]?/[^\s`"''\]>)]+)', 1
    )
), '.,'), '');

-- Letters and digits only, so that a text is recognised after XML or JSON escaping.
create macro bare_text(body) as regexp_replace(
    body, '&(?:amp;)*(?:amp|lt|gt|quot|apos|nbsp|#\w+);|\\+[nrt]?|[^\pL\pN\\&]+|&', '', 'g'
);

create macro distinct_words(body) as list_distinct(regexp_extract_all(lower(body), '[\pL\pN]+'));

create macro first_sentence(body) as regexp_extract(body, '^(?:[^.!?\n]|[.!?]\S)*');

-- An error message, however long.
create macro is_error_text(body) as regexp_matches(
    left(body, 300),
    '(?i)^[\s\[(<*]*(?:'
    || '(?:api |http |internal server )?(?:error|exception)(?:\s*[:!\]]| \d{3}| code| (?:in |while |during )?'
    || '(?:generat|creat|summari|compact|call)| occurred)'
    || '|[\w.]+(?:error|exception|timeout)[:(]|traceback \(most|an? (?:\w+ )?error (?:has )?occurred'
    || '|(?:(?:sorry|oops)\W+)?something went wrong'
    || '|\{\s*["''](?:error["'']|type["'']:\s*["'']error)'
    || '|(?:http )?[45]\d\d:? (?:bad|too many|internal|service|unauth|forbid|gateway|not found|client|server))'
);

-- A short notice that stands where content was. A summary that only mentions or quotes one does not match.
create macro is_placeholder(body) as (
    length(body) <= 600
    and not regexp_matches(body, '(?i)^\W*(?:the )?(?:user|task|goal|agent|assistant|i|we|sorry)\b|^#')
    and (
        regexp_matches(
            regexp_replace(first_sentence(body), '"[^"]*"', '', 'g'),
            '(?i)^.{0,50}(?:'
            || '\b(?:summar\w+|compaction)\b.{0,25}(?:unavailable|not available|failed|could not|timed out|skipped'
            || '|disabled|omitted|placeholder|pending)'
            || '|(?:fail\w+|unable|could ?n.t|could not|cannot|too (?:long|large|big)).{0,30}(?:summar|compact)'
            || '|^\W*(?:the )?(?:conversation|context|history|prompt) (?:is |was )?too (?:long|large)\W*$'
            || '|\bno (?:\w+ )?(?:conversation|summary|history|context)\b)'
        )
        or regexp_matches(body, '(?i)\. summary (?:is |was )?(?:unavailable|not available)')
        -- A notice that something was removed, and next to nothing after it.
        or regexp_matches(
            body,
            '(?i)^[^.\n]{0,50}\b(?:messages?|history|conversation|context|turns|content|output|results?)\b[^.\n]{0,30}'
            || '\b(?:truncated|omitted|removed|dropped|cleared|discarded|trimmed|elided|pruned|deleted|compacted'
            || '|unavailable)[^.:\n]{0,80}(?:\W+[^\d:]{0,100})?$'
        )
        or regexp_matches(
            body,
            '(?i)^\W*(?:n/a|null|none|undefined|todo|cleared|truncated|omitted|placeholder|summary|\[object object'
            || '|rate.limit\w* (?:exceeded|reached).*|(?:request|connection) (?:timed out|refused|error).*)\W*$'
        )
    )
);

-- Words of failure, and none of an agent's work. This makes a notice only of a text that is about nothing in the run.
create macro speaks_of_failure(body) as (
    regexp_matches(
        body,
        '(?i)\b(?:err(?:or|no)|exception|fail|refused|denied|invalid|unable|unavailable|overloaded|exceed|exhausted'
        || '|timed? ?out|try again|status code|quota|unauthori|no longer|nothing to|too (?:long|large|many)|goes here'
        || '|(?:could|can) ?not|(?:could|can)n?.t\b|not (?:be )?(?:found|available|generated|produced|created|running)'
        || '|(?:context|token|rate|length) (?:limit|length|window)|omitted|truncated|discarded|disconnected|cancell?ed)'
    )
    and not regexp_matches(
        body, '(?i)\b(?:user|assistant|agent|tools?|tests?|lookups?|looked|fetched|retrieved|checked|fixed|ran)\b'
    )
);

-- What is left of a reply without its thinking, tool markup and control tokens.
create macro without_markup(body) as regexp_replace(
    body,
    '(?is)<(?:\w+:)?(?:think|thinking|thought|reasoning|analysis)>.*?'
    || '(?:</(?:\w+:)?(?:think|thinking|thought|reasoning|analysis)>|$)'
    || '|^\s*(?:thought:[^\n]*\n\s*)?action:[^\n]*\n\s*action input:.*'
    || '|^.*</think>|\[think\].*?(?:\[/think\]|$)|<\|channel\|>(?:analysis|commentary).*?(?:<\|end\|>|$)'
    || '|<(?:tool_calls?|tool_use|function_calls?|function|invoke)\b.*(?:</[\w:]+>|$)'
    || '|(?:\[tool_calls\]|<\|python_tag\|>|<.tool.calls?.(?:section.)?begin.>).*'
    || '|^\s*(?:```\w*\s*)?\[?\s*\{\s*"(?:name|tool|tool_calls|function)"\s*:.*"(?:arguments|parameters|args)"\s*:.*'
    || '|<\|[^|>]*\|>',
    '',
    'g'
);

create macro asks_for_the_task(body) as regexp_matches(
    left(body, 600),
    '(?i)what (?:would|do) you (?:like|want|need)|how (?:can|may|should) i (?:help|assist|proceed)'
    || '|what (?:should|shall|can) i (?:do|help|work)'
    || '|what (?:is|was|.s) (?:the|your) (?:\w+ )?(?:task|question|goal|request)'
    || '|(?:do ?n.t|do not|can.?t|cannot) (?:see|have|find|recall|remember|know) .{0,30}(?:task|question|request|goal'
    || '|instruction|context|conversation|what you)'
    || '|(?:please|could you|can you) (?:\w+ )?(?:clarify|restate|repeat|remind|provide|specify|tell me)'
    || '|let me know what you|not sure what you|anything (?:specific|in particular) (?:that )?you'
);

-- A row of figures, with too few words to be a sentence about anything else.
create macro lists_values(body) as (
    regexp_matches(body, '\d\.\d|[:=|]\s*-?\d') and list_unique(regexp_extract_all(body, '\p{Han}|\pL{3,}')) < 7
);

create macro names_an_aim(body) as regexp_matches(
    body, '(?i)\buser (?:\w+ )?(?:want|ask|need|request)|\b(?:goal|task|intent|objective|question)\b'
);

-- The stems of the words that carry a sentence's meaning.
create macro key_words(body) as list_distinct(list_transform(
    list_filter(
        regexp_extract_all(lower(strip_accents(body)), '\p{Han}|[\pL\pN]{3,}'),
        lambda word: not regexp_full_match(
            word,
            'the|and|for|with|that|this|these|those|which|what|who|how|had|has|have|was|were|are|from|into|you|your'
            || '|please|can|could|would|should|will|then|than|them|they|its|all|any|each|between|about|much|many|now'
        )
    ),
    lambda word: left(word, 5)
));
