"""Exact answers: typed queries, SQL, and the schema that both are written against.

A typed query has one meaning. `executor` runs it: on the catalog's columns if it is a statistic (`scan`), and
on the state if it is about facts (`facts`). `translation` writes the same query as SQL, unless
`type_differences` finds that SQL would read a column differently. A property test holds the two and a
brute-force oracle to one answer. The catalog does that arithmetic because it is the faster, and needs no
second process.

Anything else is SQL, which `sql` checks and has DuckDB run. `schema` gives each column its SQL name, its type
(`column_types`) and its role (`roles`), and `description` writes all that for a prompt.
"""
