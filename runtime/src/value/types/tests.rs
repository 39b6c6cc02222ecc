//! Which texts are values, and what they are written as.

use super::*;

#[test]
fn each_spelling_has_one_canonical_form() {
    let uuid = "123e4567-e89b-12d3-a456-426614174000";
    for (kind, text, expected) in [
        (Kind::Decimal, " +001.50 ", "1.50"),
        (Kind::Decimal, "-0.00", "0.00"),
        (Kind::Decimal, ".5", "0.5"),
        (Kind::Decimal, "1.25e3", "1250"),
        (Kind::Decimal, "-125E-5", "-0.00125"),
        (Kind::Decimal, "-inf", "-Infinity"),
        (Kind::Decimal, "nan", "NaN"),
        (Kind::Uuid, "123E4567E89B12D3A456426614174000", uuid),
        (Kind::Date, "-0043-03-15", "-0043-03-15"),
        (Kind::Date, "5874897-12-31", "+5874897-12-31"),
        (Kind::Date, "0000-00-00", "0000-00-00"),
        (Kind::Date, "-Infinity", "-infinity"),
        (Kind::Time, "9:05", "09:05:00"),
        (Kind::Time, "24:00:00", "24:00:00"),
        (Kind::Time, "-838:59:59.500", "-838:59:59.5"),
        (Kind::TimeTz, "13:30-0530", "13:30:00-05:30"),
        (Kind::TimeTz, "13:30:00+00", "13:30:00Z"),
        (
            Kind::DateTime,
            "2024-02-29 13:30:00.000001",
            "2024-02-29T13:30:00.000001",
        ),
        (Kind::DateTime, "2024-02-29", "2024-02-29T00:00:00"),
        (
            Kind::Timestamp,
            "2024-01-31t13:30:00.123456789+02",
            "2024-01-31T13:30:00.123456789+02:00",
        ),
        (Kind::Timestamp, "infinity", "infinity"),
        (Kind::Interval, "P14M2WT90M", "P1Y2M14DT1H30M"),
        (Kind::Interval, "-P1DT0.5S", "P-1DT-0.5S"),
        (Kind::Interval, "P0D", "PT0S"),
    ] {
        assert_eq!(canonical(&kind, text).as_deref(), Some(expected), "{text}");
        assert_eq!(canonical(&kind, expected).as_deref(), Some(expected));
    }
}

#[test]
fn a_decimal_is_canonical_just_when_reading_it_changes_nothing() {
    let mut texts = vec![String::new()];
    for _ in 0..6 {
        for text in &texts {
            let is_kept = canonical(&Kind::Decimal, text).as_ref() == Some(text);
            assert_eq!(Decimal::is_canonical(text), is_kept, "{text}");
        }
        texts = texts
            .iter()
            .flat_map(|text| "-+.07e ".chars().map(move |next| format!("{text}{next}")))
            .collect();
    }
}

#[test]
fn near_misses_are_refused() {
    for (kind, texts) in [
        (
            Kind::Decimal,
            &[
                "",
                ".",
                "-",
                "1e",
                "1,5",
                "1.2.3",
                "--1",
                "1e999999999",
                "٣",
            ][..],
        ),
        (
            Kind::Uuid,
            &[
                "123e4567-e89b-12d3-a456-42661417400",
                "123e4567+e89b-12d3-a456-426614174000",
            ],
        ),
        (
            Kind::Date,
            &[
                "2023-02-29",
                "1900-02-29",
                "24-01-31",
                "2024-00-10",
                "2024-01-31T00:00:00",
            ],
        ),
        (
            Kind::Time,
            &[
                "13",
                "13:60",
                "839:00:00",
                "13:30:00.",
                "13:30:00.1234567891",
                "13:30Z",
                "1:00:00.12345678é",
            ],
        ),
        (Kind::TimeTz, &["13:30", "25:00Z", "13:30+24", "13:30+é1"]),
        (
            Kind::DateTime,
            &[
                "2024-01-31T24:00:00",
                "2024-01-31T13:30:00Z",
                "infinity 01:00",
            ],
        ),
        (
            Kind::Timestamp,
            &[
                "2024-01-31T13:30:00",
                "2024-01-31",
                "0000-00-00T00:00:00+01",
            ],
        ),
        (
            Kind::Interval,
            &[
                "P",
                "PT",
                "P1DT",
                "P1H",
                "P1D1Y",
                "P1.5D",
                "1 day",
                "P9999999999M",
            ],
        ),
    ] {
        for text in texts {
            assert_eq!(canonical(&kind, text), None, "{text}");
        }
    }
}

#[test]
fn day_numbers_follow_the_calendar() {
    assert_eq!(Date::from_unix_days(0), Date::from_ymd(1970, 1, 1));
    let years = (-401..=401).flat_map(|year| (1..=12).map(move |month| (year, month)));
    let dates = years
        .flat_map(|(year, month)| (1..=31).filter_map(move |day| Date::from_ymd(year, month, day)));
    let first = Date::from_ymd(-401, 1, 1)
        .and_then(Date::unix_days)
        .unwrap();
    for (date, days) in dates.zip(first..) {
        assert_eq!(
            (date.unix_days(), Date::from_unix_days(days)),
            (Some(days), Some(date))
        );
    }
}

#[test]
fn decimals_and_instants_compare_by_value() {
    let rising = [
        "-Infinity",
        "-10",
        "-9.5",
        "-0.01",
        "0",
        "0.009",
        "0.01",
        "9.5",
        "10",
        "Infinity",
        "NaN",
    ];
    assert!(
        rising
            .map(|text| text.parse::<Decimal>().unwrap())
            .is_sorted_by(|a, b| a < b)
    );
    assert_eq!(Decimal::read("1.50"), Decimal::read("1.5"));
    assert_eq!(
        Timestamp::read("2024-01-01T01:00:00+02:00"),
        Timestamp::read("2023-12-31T23:00:00Z")
    );
}

#[test]
fn a_decimal_is_a_string_in_json_and_is_also_read_from_a_number() {
    let decimals: Vec<Decimal> = serde_json::from_str(r#"["1.50", 2, 0.25]"#).unwrap();
    assert_eq!(
        serde_json::to_string(&decimals).unwrap(),
        r#"["1.50","2","0.25"]"#
    );
}
