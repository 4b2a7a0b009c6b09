select task_id, verifier_version, statement, fail_to_pass, answer from stored.verifiers
