"""The user's rows, checked and decoded: columns' roles, missing values and the audit."""
