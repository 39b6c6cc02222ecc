# What an analyst asks of the Chinook music store. No type is declared: all are inferred.
version: "1"
tools:
  - type: sql
    name: get_track
    description: One track, with its album and artist
    datasource: chinook
    returns: one
    sql: |
      SELECT t.TrackId, t.Name, al.Title AS album, ar.Name AS artist, t.Composer, t.UnitPrice,
             t.Milliseconds / 1000 AS seconds
      FROM Track t LEFT JOIN Album al USING (AlbumId) LEFT JOIN Artist ar USING (ArtistId)
      WHERE t.TrackId = :id

  - type: sql
    name: find_customer
    description: The customer with this address, if any
    datasource: chinook
    returns: optional
    sql: |
      SELECT * FROM Customer WHERE lower(Email) = lower(:email)

  - type: sql
    name: search_tracks
    description: Tracks by name, with optional filters
    datasource: chinook
    sql: |
      SELECT TrackId, Name, GenreId FROM Track
      WHERE Name LIKE '%' || :text || '%'
        AND (:genre IS NULL OR GenreId = :genre)
        AND UnitPrice <= coalesce(:max_price, UnitPrice)
      ORDER BY TrackId LIMIT :limit

  - type: sql
    name: tracks_by_id
    description: These tracks
    datasource: chinook
    sql: |
      SELECT TrackId, Name FROM Track WHERE TrackId IN (:ids) ORDER BY TrackId

  - type: sql
    name: customers_outside
    description: How many customers live in each of the other countries
    datasource: chinook
    sql: |
      SELECT Country, count(*) AS customers FROM Customer
      WHERE Country NOT IN (:countries) GROUP BY Country ORDER BY Country

  - type: sql
    name: sales_between
    description: Sales in a period
    datasource: chinook
    returns: one
    sql: |
      SELECT count(*) AS invoices, sum(Total) AS revenue, avg(Total) AS mean, max(InvoiceDate) AS latest
      FROM Invoice WHERE InvoiceDate BETWEEN :since AND :until

  - type: sql
    name: sales_by_country
    description: Countries with at least this much revenue
    datasource: chinook
    sql: |
      SELECT BillingCountry AS country, round(sum(Total), 2) AS revenue, count(DISTINCT CustomerId) AS customers
      FROM Invoice GROUP BY country HAVING revenue >= :least ORDER BY revenue DESC, country

  - type: sql
    name: top_artists
    description: Artists by revenue
    datasource: chinook
    sql: |
      SELECT ar.Name AS artist, sum(l.Quantity) AS units, round(sum(l.UnitPrice * l.Quantity), 2) AS revenue
      FROM InvoiceLine l JOIN Track t USING (TrackId) JOIN Album USING (AlbumId) JOIN Artist ar USING (ArtistId)
      GROUP BY ar.ArtistId ORDER BY revenue DESC, artist LIMIT :limit

  - type: sql
    name: monthly_revenue
    description: A year's revenue by month, with a running total and the change
    datasource: chinook
    sql: |
      WITH months AS (
        SELECT strftime('%m', InvoiceDate) AS month, sum(Total) AS revenue FROM Invoice
        WHERE CAST(strftime('%Y', InvoiceDate) AS INTEGER) = :year GROUP BY month
      )
      SELECT month, revenue, sum(revenue) OVER w AS running, revenue - lag(revenue) OVER w AS change
      FROM months WINDOW w AS (ORDER BY month) ORDER BY month

  - type: sql
    name: longest_by_genre
    description: Each genre's longest tracks
    datasource: chinook
    sql: |
      SELECT * FROM (
        SELECT g.Name AS genre, t.Name AS track, t.Milliseconds / 60000.0 AS minutes,
               row_number() OVER (PARTITION BY g.GenreId ORDER BY t.Milliseconds DESC, t.TrackId) AS place
        FROM Track t JOIN Genre g ON g.GenreId = t.GenreId
      ) WHERE place <= :places ORDER BY genre, place

  - type: sql
    name: customer_tiers
    description: Customers in equal groups by what they spent
    datasource: chinook
    sql: |
      SELECT c.FirstName || ' ' || c.LastName AS customer,
             ntile(:tiers) OVER (ORDER BY round(sum(i.Total), 2) DESC, c.CustomerId) AS tier
      FROM Customer c JOIN Invoice i USING (CustomerId) GROUP BY c.CustomerId ORDER BY c.CustomerId

  - type: sql
    name: genre_share
    description: Each genre's share of the tracks
    datasource: chinook
    sql: |
      SELECT g.Name, 100.0 * count(*) / (SELECT count(*) FROM Track) AS percent
      FROM Track JOIN Genre g USING (GenreId) GROUP BY GenreId ORDER BY GenreId

  - type: sql
    name: reporting_lines
    description: Everyone under an employee
    datasource: chinook
    sql: |
      WITH RECURSIVE staff(id, depth, line) AS (
        SELECT EmployeeId, 0, LastName FROM Employee WHERE EmployeeId = :boss
        UNION ALL
        SELECT e.EmployeeId, depth + 1, line || ' > ' || e.LastName FROM Employee e JOIN staff ON e.ReportsTo = id
      )
      SELECT * FROM staff ORDER BY line

  - type: sql
    name: employees
    description: The employees, with their managers
    datasource: chinook
    sql: |
      SELECT e.LastName, m.LastName AS manager, strftime('%Y', e.HireDate) - strftime('%Y', e.BirthDate) AS hired_at,
             EXISTS (SELECT 1 FROM Customer WHERE SupportRepId = e.EmployeeId) AS has_customers
      FROM Employee e LEFT JOIN Employee m ON m.EmployeeId = e.ReportsTo ORDER BY e.EmployeeId

  - type: sql
    name: artists_without_albums
    description: Artists of whom there is no album
    datasource: chinook
    sql: |
      SELECT ar.ArtistId, ar.Name FROM Artist ar LEFT JOIN Album al ON al.ArtistId = ar.ArtistId
      WHERE al.AlbumId IS NULL ORDER BY 1 LIMIT :size OFFSET (:page - 1) * :size

  - type: sql
    name: playlist_lengths
    description: How long each playlist plays
    datasource: chinook
    sql: |
      SELECT p.Name, count(t.TrackId) AS tracks, coalesce(sum(t.Milliseconds), 0) / 60000 AS minutes
      FROM Playlist p LEFT JOIN PlaylistTrack USING (PlaylistId) LEFT JOIN Track t USING (TrackId)
      GROUP BY p.PlaylistId ORDER BY p.PlaylistId

  - type: sql
    name: people_in
    description: Customers and employees in a city
    datasource: chinook
    sql: |
      SELECT 'customer' AS role, LastName, Company FROM Customer WHERE City = :city
      UNION ALL
      SELECT 'employee', LastName, NULL FROM Employee WHERE City = :city
      ORDER BY 1, 2

  - type: sql
    name: invoice_sizes
    description: Invoices by size
    datasource: chinook
    sql: |
      SELECT CASE WHEN Total >= :large THEN 'large' ELSE 'small' END AS size, count(*) AS invoices,
             count(*) FILTER (WHERE BillingState IS NULL) AS stateless
      FROM Invoice GROUP BY size ORDER BY size

  - type: sql
    name: track_spread
    description: The mean and standard deviation of an album's tracks, in seconds
    datasource: chinook
    returns: one
    sql: |
      SELECT avg(s) AS mean, sqrt(avg(s * s) - avg(s) * avg(s)) AS deviation, ceil(max(s)) AS longest
      FROM (SELECT Milliseconds / 1000.0 AS s FROM Track WHERE AlbumId = :album)

  - type: sql
    name: add_playlist
    description: Makes a playlist
    datasource: chinook
    returns: one
    sql: |
      INSERT INTO Playlist (Name) VALUES (:name) RETURNING PlaylistId, Name

  - type: sql
    name: fill_playlist
    description: Adds an album's tracks to a playlist
    datasource: chinook
    sql: |
      INSERT INTO PlaylistTrack (PlaylistId, TrackId) SELECT :playlist, TrackId FROM Track WHERE AlbumId = :album
      ON CONFLICT DO NOTHING

  - type: sql
    name: save_genre
    description: Adds or renames a genre
    datasource: chinook
    returns: one
    sql: |
      INSERT INTO Genre VALUES (:id, :name) ON CONFLICT (GenreId) DO UPDATE SET Name = excluded.Name RETURNING *

  - type: sql
    name: reprice
    description: Scales the prices of some genres
    datasource: chinook
    sql: |
      UPDATE Track SET UnitPrice = round(UnitPrice * :factor, 2) WHERE GenreId IN (:genres)

  - type: sql
    name: empty_playlist
    description: Removes a playlist's tracks
    datasource: chinook
    sql: |
      DELETE FROM PlaylistTrack WHERE PlaylistId = :playlist
