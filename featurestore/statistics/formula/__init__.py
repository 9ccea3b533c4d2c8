"""lme4's formulas. They are parsed and interpreted here, and never run as code."""
