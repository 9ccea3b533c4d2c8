import pytest

LENGTH = "define --name span --as \"split_part(condition, '_', 1)\""
CRITICAL = "--where \"region = 'crit'\""


def test_a_factor_is_split_out_of_a_condition_with_its_order_and_contrast(paced):
    assert paced.json(f"{LENGTH} --levels short,long --contrast=-0.5,0.5")["level"] == "text"
    terms = paced.terms(f"--baseline 'reading_time_ms ~ span' {CRITICAL}")
    assert terms == pytest.approx({"(Intercept)": 658, "span": 50})
    cells = paced.cells(f"--measure reading_time_ms --by span {CRITICAL}", "span", "n", "mean")
    assert cells == [("short", 8, 633), ("long", 8, 683)]
    for view, rows in {"trials": 8, "region_readings": 24, "readings": 32}.items():
        assert paced.sql(f"SELECT count(*) FROM {view} WHERE span = 'long'") == [(rows,)]
    overruled = paced.terms(
        f"--baseline 'reading_time_ms ~ span' {CRITICAL} --contrast span=treatment"
    )
    assert overruled == pytest.approx({"(Intercept)": 633, "spanlong": 50})


def test_a_matrix_names_its_terms(paced):
    paced.run(
        "define --name condition --levels long_apt,long_odd,short_apt,short_odd "
        "--contrast Length=.5,.5,-.5,-.5 --contrast Odd=-1/2,1/2,-1/2,1/2"
    )
    terms = paced.terms(f"--baseline 'reading_time_ms ~ condition' {CRITICAL}")
    expected = {"(Intercept)": 658, "conditionLength": 50, "conditionOdd": 0}
    assert terms == pytest.approx(expected, abs=1e-9)


def test_a_column_is_computed_at_the_level_of_the_analysis(paced):
    paced.run("define --name slow --as \"ifelse(reading_time_ms > 680, 'slow', 'fast')\"")
    cells = paced.cells(f"--measure reading_time_ms --by slow {CRITICAL}", "slow", "n")
    assert cells == [("fast", 12), ("slow", 4)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--name x --as 'conditon'", 'Did you mean "condition"'),
        ("--name length --as '1'", "has a column length already"),
        ("--name x --as 'log(length)'", "base 10"),
        ("--name x --as 'avg(length) OVER ()'", "one row at a time"),
        ("--name x --as 'condition::INTEGER'", "can't be computed"),
        ("--name x --as '1); DROP TABLE tokens; --'", "is not SQL"),
        ("--name x --as region --levels crit,end", '"subject", which is not among its levels'),
        ("--name x --as region --contrast=1,-1", "needs a weight for each"),
    ],
)
def test_a_faulty_definition_stores_nothing(paced, options, message):
    assert message in paced.error(f"define {options}")
    assert paced.sql("FROM defined_columns") == []


def test_a_column_that_is_defined_again_changes_what_was_made_from_it(paced):
    paced.run(LENGTH)
    paced.run("define --name is_long --as \"span = 'long'\"")
    paced.run("exclude is_long")
    paced.run("describe --measure reading_time_ms --by span --name means")
    paced.run("define --name span --as \"if(item = 1, 'long', 'short')\"")
    assert paced.sql("SELECT DISTINCT item FROM trials ORDER BY 1") == [(2,), (3,), (4,)]
    assert "means" in paced.run("check").out
    paced.run("exclude --clear")
    paced.run("remove --feature span --yes")
    assert paced.sql("FROM defined_columns") == []
