"""The cases that `make test` keeps of the costliest tests. `make test-all` runs every case."""

NONE, FIRST, SECOND = slice(0), slice(1), slice(1, 2)
HALF, THIRD, QUARTER = slice(None, None, 2), slice(None, None, 3), slice(None, None, 4)
CLANG_19_C, CLANG_19_CXX = slice(2, 3), slice(3, 4)
"""Of three compilers in two languages."""

KEPT = {
    "analysis/test_agreement.py": {"test_generated_kernels_are_predicted_as_built": FIRST},
    "cli/test_check.py": {
        "test_a_format_with_no_place_for_notes_says_them_on_stderr": FIRST,
        "test_odd_files_give_the_same_findings_and_survive_a_fix": FIRST,
    },
    "cost/test_resources.py": {"test_the_figures_are_those_of_the_real_link": HALF},
    "editors/test_vscode.py": {"test_trust_folders_and_settings": NONE},
    "engine/test_back_end.py": {
        "test_check_and_build_blame_the_line": THIRD,
        "test_what_builds_gets_no_error": QUARTER,
    },
    "engine/test_build.py": {
        "test_an_undefined_symbol_stands_on_its_call_and_keeps_the_last_binary": FIRST,
    },
    "engine/test_cache.py": {"test_a_new_header_that_hides_another_is_noticed": SECOND},
    "engine/test_causes.py": {
        "test_cxx_causes_are_demangled_merged_and_kept_out_of_system_headers": SECOND,
        "test_without_a_runtime_the_state_machine_is_predicted": SECOND,
    },
    "engine/test_failing_compilers.py": {
        "test_a_compiler_that_fails_in_a_trial_fails_the_run": FIRST,
        "test_a_failed_probe_of_the_spellings_is_an_error_once": THIRD,
    },
    "engine/test_launches.py": {
        "test_a_finding_in_a_library_stands_on_the_users_line": FIRST,
        "test_each_kernel_of_a_layer_has_its_launches": SECOND,
    },
    "engine/test_miscompiled.py": {
        "test_the_functions_that_are_named_are_those_that_the_build_destroys": FIRST,
    },
    "engine/test_overlap.py": {
        "test_the_device_is_parsed_once_unless_a_kernel_comes_or_goes": FIRST,
    },
    "engine/test_preambles.py": {
        "test_directives_and_templates_in_headers_give_the_same_report": SECOND,
    },
    "engine/test_rule_pages.py": {"test_an_example_gets_its_code_and_a_fix_does_not": THIRD},
    "engine/test_runtime_calls.py": {"test_each_construct_is_predicted_and_explained": FIRST},
    "engine/test_same_names.py": {
        "test_a_path_that_is_not_utf_8_keeps_its_remarks": FIRST,
        "test_a_variable_is_not_taken_for_its_namesakes": THIRD,
        "test_each_file_may_be_compiled_from_its_own_folder": FIRST,
    },
    "engine/test_transforms.py": {
        "test_only_a_region_of_one_kernel_is_dispatched_by_id": THIRD,
        "test_only_build_honours_no_external_caller": SECOND,
    },
    "engine/test_undefined_symbols.py": {
        "test_a_forgotten_directive_is_named_with_its_calls_and_fixed": FIRST,
        "test_the_advice_follows_the_cause": QUARTER,
        "test_the_safe_fix_makes_the_program_link": FIRST,
        "test_there_is_an_error_only_where_the_link_has_one": QUARTER,
    },
    "fixes/test_audit.py": {
        "test_a_rejected_spelling_is_respelled": HALF,
        "test_an_ignored_assumption_is_respelled": QUARTER,
        "test_removal": HALF,
    },
    "fixes/test_compilers.py": {
        "test_a_promise_converts_the_kernel_in_the_compilers_own_spelling": THIRD,
        "test_a_proven_assumption_converts_the_kernel": CLANG_19_C,
        "test_no_openmp_and_noescape": CLANG_19_CXX,
    },
    "fixes/test_conversion.py": {
        "test_a_fix_that_converts_into_a_race_is_not_offered": QUARTER,
        "test_a_race_is_reported_and_nothing_else": slice(1, None, 3),
        "test_stores_elsewhere_cost_no_fix": FIRST,
    },
    "fixes/test_offers.py": {
        "test_a_host_caller_rules_out_static_and_fix_never_adds_the_promise": SECOND,
        "test_a_title_claims_dispatch_by_id_only_with_the_last_visible_function": NONE,
        "test_a_visible_function_is_found_behind_an_inline_one": FIRST,
        "test_a_visible_function_that_no_kernel_calls_can_keep_the_addresses": FIRST,
    },
    "fixes/test_placement.py": {"test_each_form_of_declaration": SECOND},
    "fixes/test_prover.py": {
        "test_answers": slice(1, None, 4),
        "test_no_wrong_answer_comes_of_an_unoptimized_build": NONE,
    },
    "fixes/test_safety.py": {
        "test_a_program_outside_the_named_paths_has_a_say": THIRD,
        "test_a_write_that_an_if_switches_off_makes_the_fix_unsafe": QUARTER,
        "test_an_if_that_changes_nothing_costs_no_fix": THIRD,
        "test_static_needs_the_consent_of_files_that_are_not_read": FIRST,
    },
    "released/test_baseline.py": {"test_a_code_that_the_writer_left_out_is_not_checked": FIRST},
    "server/test_fixes.py": {"test_positions_in_each_encoding": SECOND},
    "server/test_project.py": {
        "test_advice_names_the_editors_setting_and_an_installed_compiler": FIRST,
    },
    "server/test_stress.py": {
        "test_diagnostics_do_not_wait_for_a_build": SECOND,
        "test_nothing_is_left_behind": QUARTER,
    },
    "server/test_workspace.py": {"test_changes_on_disk_are_picked_up": FIRST},
    "source/test_generated_declarations.py": {"test_fixes_land": THIRD},
    "test_examples.py": {"test_both_versions_link_and_are_right_on_the_host": SECOND},
    "test_install.py": {"test_a_wheel_and_a_git_url_both_give_a_working_command": NONE},
    "test_jobs.py": {
        "test_a_build_holds_up_no_diagnostics_and_still_ends": FIRST,
        "test_compilers_and_workers_together_keep_to_the_limit": FIRST,
    },
    "toolchains/test_doctor.py": {
        "test_a_flag_that_check_rejects_is_an_error_in_any_file": FIRST,
        "test_what_cuda_13_cannot_do": SECOND,
    },
}


def left_out(items):
    cases = {}
    for item in items:
        file = item.nodeid.partition("::")[0].removeprefix("tests/")
        cases.setdefault((file, item.originalname), []).append(item)
    return [
        item
        for (file, name), own in cases.items()
        for item in own
        if name in KEPT.get(file, ()) and item not in own[KEPT[file][name]]
    ]
