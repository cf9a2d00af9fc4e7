from support.target_files import in_a_scratch_folder, load, refusal  # noqa: F401
