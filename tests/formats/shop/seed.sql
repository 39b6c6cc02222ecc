INSERT INTO orders VALUES (1, 7, 'paid', '{"gift": true}'), (2, 7, 'open', NULL);
