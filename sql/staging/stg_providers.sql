-- One row per model call, with what its provider is known to do: see knowledge/providers.toml.
with named as (
    select
        run_id,
        stg_calls.call,
        stg_calls.model,
        stg_calls.provider is null as is_unnamed,
        lower(coalesce(stg_calls.provider, trace_runs.source, '')) as service,
        coalesce(stg_calls.truncation, '') as truncation
    from stg_calls
    inner join trace_runs using (run_id)
),

services as (
    select distinct
        service,
        truncation
    from named
),

behaviours as (
    select
        services.*,
        provider_behaviours.* exclude (truncation)
    from services
    inner join provider_behaviours
        on regexp_matches(services.service, provider_behaviours.providers)
            and services.truncation = coalesce(provider_behaviours.truncation, services.truncation)
    -- Where a name matches two rows, such as "ollama-openai", the one that may lose text holds.
    qualify row_number() over (
            partition by services.service, services.truncation
            order by provider_behaviours.long_prompt = 'refuses', provider_behaviours.providers
        ) = 1
),

hosted_names as (
    select names.model
    from (select distinct model from named) as names
    semi join provider_behaviours on regexp_matches(lower(names.model), '(?:^|[/.:])(?:' || models || ')')
)

select
    named.run_id,
    named.call,
    behaviours.count_covers,
    behaviours.full_window,
    behaviours.default_window,
    behaviours.trained_lengths,
    coalesce(behaviours.long_prompt, 'not known') as long_prompt,
    -- A claim, since a local server can take both names. Only the counts can bear it out.
    hosted_names.model is not null
    and coalesce(behaviours.long_prompt = 'refuses', named.is_unnamed and truncation != 'auto') as claims_to_refuse
from named
left join behaviours using (service, truncation)
left join hosted_names using (model)
