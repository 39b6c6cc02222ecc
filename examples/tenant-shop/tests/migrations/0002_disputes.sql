-- A migration that is applied after the shop was built. The status `refunded` gets a name that the program does not know.
ALTER TYPE order_status RENAME VALUE 'refunded' TO 'disputed';
