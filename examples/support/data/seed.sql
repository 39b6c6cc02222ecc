INSERT INTO orders VALUES
    (1001, 'ada@example.com', 'kettle', 'delivered'),
    (1002, 'alan@example.com', 'bicycle bell', 'packed'),
    (1003, 'ada@example.com', 'teapot', 'shipped');
