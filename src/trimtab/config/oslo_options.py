"""The names of the options that oslo.log and oslo.middleware read.

Only the service imports those libraries, and they check the values. A test compares the names.
"""

OSLO_OPTIONS = {
    "DEFAULT": (
        "log_dir",
        "log_file",
        "log_config_append",
        "log_date_format",
        "log_color",
        "use_stderr",
        "use_json",
        "use_journal",
        "use_syslog",
        "syslog_log_facility",
        "log_rotation_type",
        "log_rotate_interval",
        "log_rotate_interval_type",
        "max_logfile_count",
        "max_logfile_size_mb",
        "default_log_levels",
        "logging_context_format_string",
        "logging_default_format_string",
        "logging_debug_format_suffix",
        "logging_exception_prefix",
        "logging_user_identity_format",
        "instance_format",
        "instance_uuid_format",
        "rate_limit_interval",
        "rate_limit_burst",
        "rate_limit_except_level",
        "fatal_deprecations",
    ),
    "oslo_middleware": ("enable_proxy_headers_parsing", "max_request_body_size"),
    "cors": (
        "allowed_origin",
        "allow_credentials",
        "allow_headers",
        "allow_methods",
        "expose_headers",
        "max_age",
    ),
    "healthcheck": ("backends", "disable_by_file_path", "disable_by_file_paths"),
}
