-- A run's tables, figures and methods are all made from its settings and results.

COMMENT ON TABLE run_tables IS 'A copy of the tables of each run, unrounded, for clients in SQL.';
