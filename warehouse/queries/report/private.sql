select
    (select list(distinct source) from (
        select source from stored.source_events
        union select source from stored.tasks
        union select source from stored.parked_tasks
    ) where regexp_matches(source, '^(/|file:)')) as sources,
    (select list(distinct key_variable) from stored.checkpoints where key_variable is not null)
        as key_variables
