"""The functions that a statement may call. Each depends on its arguments alone, or on the memory's clock."""

_AGGREGATES = """any_value arbitrary arg_max arg_max_null arg_min arg_min_null argmax argmin array_agg avg
    bit_and bit_or bit_xor bool_and bool_or corr count count_if count_star countif covar_pop covar_samp
    entropy favg first fsum geomean geometric_mean group_concat histogram kahan_sum kurtosis kurtosis_pop
    last list listagg mad max max_by mean median min min_by mode product quantile quantile_cont
    quantile_disc regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy
    regr_syy sem skewness stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance wavg
    weighted_avg"""
_WINDOWS = """cume_dist dense_rank fill first_value lag last_value lead nth_value ntile percent_rank rank
    rank_dense row_number"""
_OPERATORS = """!~~ !~~* % & && * ** + - ->> / // <-> << <=> <@ >> @ @> ^ ^@ | || ~ ~~ ~~* ~~~ if nullif
    typeof"""
_NUMBERS = """abs acos acosh add asin asinh atan atan2 atanh bit_count cbrt ceil ceiling cos cosh cot
    degrees divide even exp factorial fdiv floor fmod gcd greatest isfinite isinf isnan lcm least ln log
    log10 log2 mod multiply pi pow power radians round round_even sign sin sinh sqrt subtract tan tanh trunc
    xor"""
_TEXT = """ascii bar char_length character_length chr concat concat_ws contains damerau_levenshtein
    ends_with format format_bytes hamming hash hex ilike_escape instr jaccard jaro_similarity
    jaro_winkler_similarity lcase left len length levenshtein like_escape lower lpad ltrim md5 nfc_normalize
    not_ilike_escape not_like_escape ord overlay parse_dirname parse_dirpath parse_filename parse_path
    position prefix printf regexp_escape regexp_extract regexp_extract_all regexp_full_match regexp_matches
    regexp_replace regexp_split_to_array regexp_split_to_table repeat replace reverse right rpad rtrim sha1
    sha256 split split_part starts_with str_split str_split_regex string_split string_split_regex
    string_to_array strip_accents strlen strpos substr substring suffix translate trim ucase unicode upper
    url_decode url_encode"""
_TIMES = """century date date_add date_diff date_part date_sub date_trunc datediff datepart datesub
    datetrunc day dayname dayofmonth dayofweek dayofyear days_in_month decade epoch epoch_ms epoch_ns
    epoch_us era hour isodow isoyear julian last_day make_date make_time make_timestamp make_timestamp_ms
    make_timestamptz microsecond millennium millisecond minute month monthname quarter second strftime
    strptime time_bucket timezone timezone_hour timezone_minute to_centuries to_days to_decades to_hours
    to_microseconds to_millennia to_milliseconds to_minutes to_months to_quarters to_seconds to_timestamp
    to_weeks to_years try_strptime week weekday weekofyear year yearweek"""
# Most of these have the two prefixes `list_` and `array_`.
_OF_LISTS = """aggr aggregate any_value append apply avg bool_and bool_or cat concat contains
    cosine_distance cosine_similarity count distance distinct dot_product element extract filter first
    grade_up has has_all has_any histogram indexof inner_product intersect last length max median min mode
    pack position prepend product reduce reverse reverse_sort select slice sort stddev_pop stddev_samp
    string_agg sum to_json to_string to_string_comma_default transform unique value where zip"""
_NESTED = """aggregate apply cardinality element_at filter flatten generate_series generate_subscripts map
    map_contains map_entries map_extract map_from_entries map_keys map_values range reduce row
    struct_extract struct_insert struct_keys struct_pack unnest from_json json json_array json_array_length
    json_contains json_exists json_extract json_extract_path json_extract_path_text json_extract_string
    json_group_array json_group_object json_keys json_object json_quote json_transform json_type json_valid
    json_value row_to_json to_json"""

# Each is replaced by a macro, so that it reads the memory's clock.
_CLOCK_MACROS = {
    "get_current_timestamp": "() as now()",
    "transaction_timestamp": "() as now()",
    "today": "() as now()::date",
    "current_date": "() as now()::date",
    "current_localtimestamp": "() as now()::timestamp",
    "current_localtime": "() as now()::timestamp::time",
    "get_current_time": "() as now()::timetz",
    "ago": "(span) as now() - span::interval",
    "age": "(t) as system.main.age(now()::date::timestamptz, t), (a, b) as system.main.age(a, b)",
}
CLOCK_FUNCTIONS = frozenset(("now", *_CLOCK_MACROS))
# The parser takes these for columns.
CLOCK_WORDS = frozenset(("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"))
# Where no column has one of these names, DuckDB takes it for a function that tells of its own session.
SESSION_WORDS = ("user", "current_user", "session_user", "current_role", "current_catalog", "current_schema")
# Of decimals, DuckDB cuts these off at the column's own places: the median of 1.25 and 1.26 would be 1.25.
# So their values go through a macro, which widens decimals and leaves times as they are.
INTERPOLATING = {
    "median": "as_finer",
    "mad": "as_finer",
    "quantile_cont": "as_real",
    "list_median": "as_finer_list",
    "array_median": "as_finer_list",
}
# These call the aggregate that their second argument names.
BY_NAME = frozenset(("aggregate", "list_aggr", "list_aggregate", "array_aggr", "array_aggregate"))
AGGREGATES = frozenset(_AGGREGATES.split())
_NOT_DECIMALS = ("timestamptz", "timestamp", "date", "time", "interval", "varchar", "boolean")
_UNCHANGED = ", ".join(f"(x {name}) as x" for name in _NOT_DECIMALS)
MACROS = {
    **_CLOCK_MACROS,
    **{word: f"() as error('Referenced column \"{word}\" not found')" for word in SESSION_WORDS},
    "as_finer": f"(x) as x * 1.00, (x bigint) as x, {_UNCHANGED}",
    "as_real": f"(x double) as x, {_UNCHANGED}",
    "as_finer_list": "(items) as list_transform(items, lambda item: item * 1.00)",
}

TABLE_FUNCTIONS = frozenset(("unnest", "range", "generate_series", "json_each", "json_tree"))
FUNCTIONS = CLOCK_FUNCTIONS | frozenset(
    (
        *f"{_AGGREGATES} {_WINDOWS} {_OPERATORS} {_NUMBERS} {_TEXT} {_TIMES} {_NESTED}".split(),
        *(f"{prefix}_{name}" for prefix in ("list", "array") for name in _OF_LISTS.split()),
    )
)
# What other dialects, and the models that learnt them, write instead.
INSTEAD = {
    "approx_count_distinct": "count(distinct x)",
    "approx_quantile": "quantile_cont(x, 0.5)",
    "curdate": "current_date",
    "date_format": "strftime(ts, '%Y-%m')",
    "dateadd": "ts + interval 1 day",
    "datetime": "ts, which is a time already",
    "getdate": "now()",
    "iif": "if(test, a, b)",
    "julianday": "epoch(ts) / 86400",
    "percentile": "quantile_cont(x, 0.95)",
    "regexp_like": "regexp_matches(text, pattern)",
    "time": "ts::timestamp::time",
    "timestampdiff": "date_diff('second', a, b)",
    "to_char": "strftime(ts, '%Y-%m')",
    "to_date": "strptime(text, '%d/%m/%Y')",
    "unix_timestamp": "epoch(ts)",
}
