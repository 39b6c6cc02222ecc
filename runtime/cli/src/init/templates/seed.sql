INSERT INTO orders (user_id, status, amount) VALUES
    (7, 'shipped', 42.5),
    (8, 'paid', 9.99),
    (7, 'paid', 18.0);
