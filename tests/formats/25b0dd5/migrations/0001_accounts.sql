CREATE TYPE account_kind AS ENUM ('asset', 'income', 'expense');

CREATE TABLE accounts (
    id    uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    owner text NOT NULL,
    name  text NOT NULL,
    kind  account_kind NOT NULL,
    UNIQUE (owner, name)
);

CREATE TABLE transfers (
    id     bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    source uuid NOT NULL REFERENCES accounts,
    target uuid NOT NULL REFERENCES accounts,
    amount numeric(12, 2) NOT NULL CHECK (amount > 0),
    day    date NOT NULL,
    memo   text
);
