//! Random statements over tables that have every kind of column.

use fastrand::Rng;

/// `e` is left empty.
pub const SCHEMA: &str = "
CREATE TABLE a (id INTEGER PRIMARY KEY, i INT NOT NULL, j INT, r REAL NOT NULL, s TEXT NOT NULL, t TEXT, f BOOLEAN NOT NULL);
CREATE TABLE b (t TEXT PRIMARY KEY, id INT, i BIGINT NOT NULL, n NUMERIC NOT NULL, d DECIMAL(10, 2), r DOUBLE, x BLOB NOT NULL);
CREATE TABLE c (j INT PRIMARY KEY, s DATE NOT NULL, f BOOL, g AS (j / 2), h REAL AS (1.0 / j)) WITHOUT ROWID;
CREATE TABLE e (id INTEGER PRIMARY KEY, i INT NOT NULL, r REAL NOT NULL, s TEXT NOT NULL);
CREATE VIEW v AS SELECT a.id, b.i, a.s, count(b.id) AS j FROM a LEFT JOIN b ON a.j = b.id GROUP BY a.id;
";

const TABLES: [(&str, &str); 5] = [
    ("a", "id i j r s t f"),
    ("b", "t id i n d r x"),
    ("c", "j s f g h"),
    ("e", "id i r s"),
    ("v", "id i s j"),
];

const INTEGERS: &str = "0|0|1|1|2|3|-1|7|9223372036854775807|-9223372036854775808|4294967296";
const TAME_INTEGERS: &str = "0|0|1|1|2|3|-1|-2";
const REALS: &str = "0.0|0.5|-0.5|1.0|2.5|-3.0|1.7e308|-1.7e308|1e-320";
const STRINGS: &str =
    "''|'a'|'0'|'12'|'1.5'|'1e999'|'2024-02-29'|'now'|'[1,null]'|'{\"a\":2}'|'$'|'$.a'|'%'|'%Y'";
const BLOBS: &str = "x''|x'00'|x'31'";

/// Templates, in which `#` is an expression.
const OPERATORS: &str = "# + #|# - #|# * #|# / #|# % #|# + 1|# * 2|# / 2|# / 2.0|1 / #|-(#)|+#|~#|# & #|# << #|\
    CAST(# AS INTEGER)|CAST(# AS REAL)|CAST(# AS TEXT)|CAST(# AS NUMERIC)|CAST(# AS BLOB)|# COLLATE nocase";
const CONDITIONS: &str = "# = #|# < #|# <> #|# > 0|# >= 1|# < 2|# <= 0|# = 1|# IS NULL|# IS NOT NULL|# NOTNULL|# IS #|\
    # IS NOT #|# IS TRUE|# LIKE #|# NOT LIKE #|# GLOB #|# BETWEEN # AND #|# BETWEEN 1 AND 3|# NOT BETWEEN # AND #|\
    # IN (#, #)|# NOT IN (#)|# IN ()|# NOT IN ()|(#, #) < (#, #)|(#, #) <> (#, #)|#";
const FUNCTIONS: &str = "abs(#)|round(#)|round(#, #)|sign(#)|length(#)|octet_length(#)|lower(#)|upper(#)|trim(#)|\
    ltrim(#, #)|replace(#, #, #)|substr(#, #)|substr(#, #, #)|instr(#, #)|hex(#)|unhex(#)|quote(#)|typeof(#)|\
    unicode(#)|char(#)|soundex(#)|unistr(#)|concat(#, #)|concat_ws(#, #)|printf('%s', #)|printf('')|format(lower(#))|\
    like(#, #)|min(#, #)|max(#, #, #)|nullif(#, #)|likely(#)|zeroblob(# % 3)|ceil(#)|floor(#)|trunc(#)|sqrt(#)|ln(#)|\
    log(#, #)|log10(#)|exp(#)|pow(#, #)|mod(#, #)|sin(#)|tan(#)|acos(#)|atan2(#, #)|sinh(#)|asinh(#)|degrees(#)|pi()|\
    date(#)|date('now', '-1 day')|date('now', #)|time()|strftime('%Y', #)|strftime('%s', #, 'subsec')|strftime(#, #)|\
    julianday(#)|unixepoch(#)|unixepoch('subsec')|timediff(#, #)|json(#)|json_array(#)|json_object('a', #)|\
    json_quote(#)|json_type(#)|json_valid(#)|json_array_length(#)|json_extract('[1]', '$[0]', '$[1]')|json_patch(#, #)|\
    json_set('{}', #, #)|json_insert(#, '$.b', #)|json_remove('[1]', '$')|json_error_position(#)|'[1]' -> #|jsonb(#)";
const AGGREGATES: &str = "count(*)|count(#)|sum(#)|sum(#)|avg(#)|total(#)|min(#)|max(#)|group_concat(#)|group_concat(#, #)|json_group_array(#)";
const WINDOWED: &str = "row_number()|rank()|percent_rank()|cume_dist()|ntile(2)|lag(#)|lead(#, 1, #)|lag(#, #, #)|\
    first_value(#)|last_value(#)|nth_value(#, 2)";
const FRAMES: &str = "|||ROWS 1 PRECEDING|ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING|RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING|\
    ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING|GROUPS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING|\
    ROWS 1 PRECEDING EXCLUDE CURRENT ROW|RANGE CURRENT ROW EXCLUDE TIES|GROUPS 1 PRECEDING EXCLUDE GROUP";

/// The templates that can make a huge integer out of small ones, or out of a real or a string.
const MAGNIFIERS: [&str; 5] = [
    "~#",
    "# & #",
    "# << #",
    "CAST(# AS INTEGER)",
    "unixepoch(#)",
];

/// How large the integers in statements and rows get. Reals and strings are extreme either way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Integers {
    /// Too small to overflow.
    Tame,
    Extreme,
}

pub struct Generator {
    rng: Rng,
    integers: Integers,
    /// The columns in reach, as they may be written.
    columns: Vec<String>,
    /// The common tables in reach, with their columns.
    common: Vec<(String, Vec<String>)>,
    aggregates: bool,
    windows: bool,
    names: usize,
}

impl Generator {
    pub fn new(seed: u64, integers: Integers) -> Self {
        let rng = Rng::with_seed(seed);
        Self {
            rng,
            integers,
            columns: Vec::new(),
            common: Vec::new(),
            aggregates: false,
            windows: false,
            names: 0,
        }
    }

    fn pick(&mut self, choices: &'static str) -> &'static str {
        self.rng
            .choice(choices.split('|').collect::<Vec<_>>())
            .unwrap()
    }

    fn integer(&mut self) -> &'static str {
        self.pick(if self.integers == Integers::Tame {
            TAME_INTEGERS
        } else {
            INTEGERS
        })
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    /// Statements that replace the tables' rows with a few new ones, each true to its column's declaration.
    pub fn rows(&mut self) -> String {
        let mut sql = String::from("DELETE FROM a; DELETE FROM b; DELETE FROM c;");
        for (table, columns) in [
            ("a", "i i i? r s s? f"),
            ("b", "s? i? i n d? r? x"),
            ("c", "i s f?"),
        ] {
            for _ in 0..self.rng.usize(..5) {
                let values = columns.split(' ').map(|column| match &column[..1] {
                    _ if column.ends_with('?') && self.one_in(3) => "NULL",
                    "i" => self.integer(),
                    "n" if self.rng.bool() => self.integer(),
                    "r" | "n" => self.pick(REALS),
                    "d" => self.pick("0|5.00|-0.25|99999999.99"),
                    "s" if table == "c" => self.pick("'2024-02-29'|'soon'"),
                    "s" => self.pick(STRINGS),
                    "x" => self.pick(BLOBS),
                    _ => self.pick("0|1"),
                });
                sql += &format!(
                    "INSERT OR IGNORE INTO {table} VALUES ({});",
                    values.collect::<Vec<_>>().join(", ")
                );
            }
        }
        sql
    }

    pub fn statement(&mut self) -> String {
        if !self.one_in(20) {
            let width = self.rng.usize(1..5);
            let depth = self.rng.u32(1..4);
            return self.select(width, depth, true);
        }
        self.columns = TABLES[0].1.split(' ').map(Into::into).collect();
        let write = self.pick(
            "DELETE FROM a WHERE #|UPDATE a SET j = NULL, t = NULL WHERE j > 0 OR #|\
             INSERT INTO a (id, i, r, s, f) VALUES (NULL, '1', 2, 3, 1), (1, 1.0, 1, '', 0) ON CONFLICT DO UPDATE SET j = NULL",
        );
        self.fill(&format!("{write} RETURNING *, #, #"), 2)
    }

    /// A query whose one column, `n`, is JSON that it builds.
    pub fn nested_statement(&mut self) -> String {
        let depth = self.rng.u32(..3);
        self.nested_select(depth)
    }

    fn nested_select(&mut self, depth: u32) -> String {
        let outside = self.columns.len();
        let from = self.from(depth.min(1));
        let (column, mut json) = (self.leaf(), self.json(depth));
        let mut rest = String::new();
        if !self.one_in(4) {
            json = format!("json_group_array({json})");
            if self.rng.bool() {
                json += &format!(" FILTER (WHERE {})", self.condition(0));
            }
            match self.rng.u32(..6) {
                0 => json += " OVER (ROWS 1 PRECEDING)",
                1 => json = format!("json_object('beside', {column}, 'all', {json})"),
                2 | 3 => rest = format!(" GROUP BY {}", self.columns[outside]),
                _ => {}
            }
        }
        self.columns.truncate(outside);
        let select = format!("SELECT {json} AS n FROM {from}{rest}");
        if self.one_in(5) {
            return format!("SELECT x.n FROM a LEFT JOIN ({select}) x ON a.f");
        }
        select
    }

    /// An object, or NULL in its place.
    fn json(&mut self, depth: u32) -> String {
        let inner = match depth.checked_sub(1) {
            Some(depth) if self.rng.bool() => format!("({})", self.nested_select(depth)),
            Some(depth) => self.json(depth),
            None => self.leaf(),
        };
        let object = format!(
            "json_object('a', {}, 'b', {}, 'c', {inner})",
            self.leaf(),
            self.expr(1)
        );
        if self.one_in(4) {
            return format!("CASE WHEN {} THEN {object} END", self.condition(0));
        }
        object
    }

    fn fill(&mut self, template: &str, depth: u32) -> String {
        let mut parts = template.split('#');
        let first = parts.next().unwrap().to_owned();
        parts.fold(first, |text, part| text + &self.expr(depth) + part)
    }

    fn fill_one(&mut self, templates: &'static str, depth: u32) -> String {
        let template = self.pick(templates);
        let text = self.fill(template, depth);
        if self.integers == Integers::Tame && MAGNIFIERS.contains(&template) {
            format!("({text}) % 10")
        } else {
            text
        }
    }

    fn leaf(&mut self) -> String {
        match self.rng.u32(..24) {
            0..3 => self.integer().into(),
            3 => self.pick(REALS).into(),
            4 => self.pick(STRINGS).into(),
            5 => self.pick("NULL|:p|TRUE|9e999|x''|0x10|CURRENT_DATE").into(),
            // The innermost tables' columns are the likeliest.
            6..18 => self
                .rng
                .choice(self.columns.iter().rev().take(8))
                .cloned()
                .unwrap_or("1".into()),
            _ => self
                .rng
                .choice(&self.columns)
                .cloned()
                .unwrap_or("2".into()),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        match self.rng.u32(..8) {
            0 => format!("({} AND {})", self.condition(depth), self.condition(0)),
            1 => format!("({} OR {})", self.condition(depth), self.condition(0)),
            2 => format!("(NOT {})", self.condition(depth)),
            _ => format!("({})", self.fill_one(CONDITIONS, depth)),
        }
    }

    fn expr(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.leaf();
        };
        match self.rng.u32(..24) {
            0..4 => format!("({})", self.fill_one(OPERATORS, depth)),
            4..8 => format!("({})", self.fill_one(FUNCTIONS, depth)),
            8 => self.condition(depth),
            9 => self.fill_one(
                "coalesce(#, #)|ifnull(#, 0)|(# || #)|CASE # WHEN # THEN # END",
                depth,
            ),
            10 => {
                // The same column is tested and then used, as people do.
                let outside = std::mem::take(&mut self.columns);
                self.columns.extend(self.rng.choice(&outside).cloned());
                let case = format!("CASE WHEN {} THEN # ELSE # END", self.condition(0));
                let case = self.fill(&case, depth);
                self.columns = outside;
                case
            }
            11 => format!("({})", self.select(1, depth, false)),
            12 => {
                format!(
                    "({} ({}))",
                    self.fill_one("EXISTS|# IN|# NOT IN", 0),
                    self.select(1, depth, false)
                )
            }
            13..18 if self.aggregates => {
                let allowed = (
                    std::mem::take(&mut self.aggregates),
                    std::mem::take(&mut self.windows),
                );
                let call = self.aggregate(depth);
                (self.aggregates, self.windows) = allowed;
                call
            }
            18..20 if self.windows => {
                self.windows = false;
                let call = if self.rng.bool() {
                    self.aggregate(depth)
                } else {
                    self.fill_one(WINDOWED, depth)
                };
                let window = self.fill_one("ORDER BY +#|PARTITION BY # ORDER BY +#", 0);
                self.windows = true;
                format!("{call} OVER ({window} {})", self.pick(FRAMES))
            }
            20..23 => self.integer_arithmetic(),
            _ => self.leaf(),
        }
    }

    /// What may overflow, which operands of any type would seldom give.
    fn integer_arithmetic(&mut self) -> String {
        let [a, b] = [(); 2].map(|()| {
            let integers: Vec<_> = self
                .columns
                .iter()
                .filter(|name| name.ends_with(['i', 'j']))
                .collect();
            self.rng
                .choice(integers)
                .cloned()
                .unwrap_or_else(|| self.integer().into())
        });
        format!("({a} {} {b})", self.pick("+|-|*|/"))
    }

    fn aggregate(&mut self, depth: u32) -> String {
        let call = self.fill_one(AGGREGATES, depth);
        if self.one_in(6) {
            format!("{call} FILTER (WHERE {})", self.condition(0))
        } else {
            call
        }
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("q{}", self.names)
    }

    /// A table for FROM, and its columns.
    fn source(&mut self, depth: u32) -> (String, Vec<String>) {
        if depth > 0 && self.one_in(4) {
            return (
                format!("({})", self.select(2, depth - 1, false)),
                vec!["id".into(), "i".into()],
            );
        }
        if let Some(common) = self
            .rng
            .choice(&self.common)
            .cloned()
            .filter(|_| self.rng.bool())
        {
            return common;
        }
        let (table, columns) = TABLES[self.rng.choice([0, 0, 0, 1, 1, 1, 2, 2, 3, 4]).unwrap()];
        (table.into(), columns.split(' ').map(Into::into).collect())
    }

    fn from(&mut self, depth: u32) -> String {
        let sources: Vec<_> = (0..self.rng.choice([1, 1, 2, 2, 3]).unwrap())
            .map(|_| self.source(depth))
            .collect();
        let is_nested = sources.len() == 3 && self.one_in(4);
        let mut sql = String::new();
        let mut seen: Vec<String> = Vec::new();
        for (index, (table, columns)) in sources.into_iter().enumerate() {
            let alias = self.name();
            self.columns
                .extend(columns.iter().map(|column| format!("{alias}.{column}")));
            let join = self.pick("JOIN|JOIN|LEFT JOIN|LEFT JOIN|RIGHT JOIN|FULL JOIN");
            let shared = self.rng.choice(
                columns
                    .iter()
                    .filter(|column| seen.contains(column))
                    .collect::<Vec<_>>(),
            );
            sql += &match (index, shared) {
                (0, _) => format!("{table} {alias}"),
                (1, _) if is_nested => format!(" {join} ({table} {alias}"),
                (2, _) if is_nested => {
                    let inner = self.fill_one("# IS NULL|# > 0", 0);
                    format!(
                        " {join} {table} {alias} ON {inner}) ON {}",
                        self.condition(0)
                    )
                }
                (_, Some(shared)) if self.one_in(3) => {
                    self.columns.extend([shared.clone(), shared.clone()]);
                    if self.one_in(3) {
                        format!(" NATURAL {join} {table} {alias}")
                    } else {
                        format!(" {join} {table} {alias} USING ({shared})")
                    }
                }
                _ => format!(" {join} {table} {alias} ON {}", self.condition(0)),
            };
            seen.extend(columns);
        }
        sql
    }

    fn arm(&mut self, width: usize, depth: u32, star: bool) -> String {
        let outside = (
            self.columns.len(),
            std::mem::take(&mut self.aggregates),
            std::mem::take(&mut self.windows),
        );
        let mut rest = if self.one_in(10) {
            String::new()
        } else {
            format!(" FROM {}", self.from(depth))
        };
        let star = if star && !rest.is_empty() && self.one_in(4) {
            ", *"
        } else {
            ""
        };
        if self.one_in(3) {
            rest += &format!(" WHERE {}", self.condition(depth.min(1)));
        }
        self.aggregates = self.one_in(3);
        if self.aggregates && self.rng.bool() {
            let key = self
                .rng
                .choice(&self.columns[outside.0..])
                .cloned()
                .unwrap_or("''".into());
            rest += &format!(" GROUP BY {key}{}", self.pick("|||| HAVING count(*) > 1"));
        }
        self.windows = self.one_in(3);
        let names = ["id", "i", "s", "j"].iter().take(width);
        let columns: Vec<_> = names
            .map(|name| format!("{} AS {name}", self.expr(depth)))
            .collect();
        self.columns.truncate(outside.0);
        (self.aggregates, self.windows) = (outside.1, outside.2);
        format!(
            "SELECT {}{}{star}{rest}",
            self.pick("|||||DISTINCT "),
            columns.join(", ")
        )
    }

    fn select(&mut self, width: usize, depth: u32, star: bool) -> String {
        let outside = self.common.len();
        let mut sql = String::new();
        if depth > 0 && self.one_in(5) {
            let name = self.name();
            let mut body = self.arm(2, depth - 1, false);
            if self.rng.bool() {
                let flags = (
                    std::mem::take(&mut self.aggregates),
                    std::mem::take(&mut self.windows),
                );
                let columns = std::mem::replace(&mut self.columns, vec!["id".into(), "i".into()]);
                let step = self.fill_one("id + 1, #|#, i - 2|#, #|i, #|id * i, id + 1", 1);
                // A step may square its column.
                let limit = if self.integers == Integers::Tame {
                    4
                } else {
                    9
                };
                body += &format!(
                    " UNION ALL SELECT {step} FROM {name} WHERE {} LIMIT {limit}",
                    self.condition(0)
                );
                (self.columns, (self.aggregates, self.windows)) = (columns, flags);
            }
            sql = format!("WITH {name} AS ({body}) ");
            self.common.push((name, vec!["id".into(), "i".into()]));
        }
        let is_compound = self.one_in(8);
        sql += &self.arm(width, depth, star && !is_compound);
        if is_compound {
            sql += &format!(
                " {} {}",
                self.pick("UNION|UNION ALL|EXCEPT|INTERSECT"),
                self.arm(width, depth, false)
            );
        }
        self.common.truncate(outside);
        sql + self.pick("|||||||| LIMIT 1| LIMIT 0| LIMIT 1 OFFSET 1")
    }
}
