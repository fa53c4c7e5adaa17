//! What an EBS volume costs, as an estimate: list prices in one region, with no discount.

/// Names the table below wherever its results are shown.
pub const BASIS: &str = "Costs are estimates from us-east-1 list prices in US dollars, in a table dated 2026-12.";

/// Dollars a month for each unit above a threshold. A later tier's rate replaces an earlier one's.
type Tiers = &'static [(u32, f64)];

/// A volume type, and its prices for a GiB, an IOPS and a MiB/s.
const PRICES: [(&str, f64, Tiers, Tiers); 7] = [
    ("gp3", 0.08, &[(3000, 0.005)], &[(125, 0.04)]),
    ("gp2", 0.10, &[], &[]),
    ("io2", 0.125, &[(0, 0.065), (32_000, 0.046), (64_000, 0.032)], &[]),
    ("io1", 0.125, &[(0, 0.065)], &[]),
    ("st1", 0.045, &[], &[]),
    ("sc1", 0.015, &[], &[]),
    ("standard", 0.05, &[], &[]),
];

/// Cents a month, or `None` for a type that the table lacks.
pub fn monthly_cents(volume_type: &str, gib: u32, iops: u32, mib_per_second: u32) -> Option<u64> {
    let (_, per_gib, per_iops, per_mib) = PRICES.iter().find(|(name, ..)| *name == volume_type)?;
    let dollars = f64::from(gib) * per_gib + tiered(iops, per_iops) + tiered(mib_per_second, per_mib);
    Some((dollars * 100.0).round() as u64)
}

fn tiered(mut units: u32, tiers: Tiers) -> f64 {
    let mut dollars = 0.0;
    for (threshold, rate) in tiers.iter().rev() {
        dollars += f64::from(units.saturating_sub(*threshold)) * rate;
        units = units.min(*threshold);
    }
    dollars
}

/// `$1,234.50`.
pub fn dollars(cents: u64) -> String {
    let mut whole = (cents / 100).to_string();
    for at in (1..whole.len()).rev().skip(2).step_by(3) {
        whole.insert(at, ',');
    }
    format!("${whole}.{:02}", cents % 100)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gp3_charges_only_for_performance_above_its_baseline() {
        assert_eq!(monthly_cents("gp3", 100, 3000, 125), Some(800));
        assert_eq!(monthly_cents("gp3", 100, 4000, 250), Some(800 + 500 + 500));
    }

    #[test]
    fn the_iops_that_come_with_a_gp2_volume_are_free() {
        assert_eq!(monthly_cents("gp2", 100, 300, 0), Some(1000));
    }

    #[test]
    fn io2_iops_get_cheaper_in_tiers() {
        assert_eq!(monthly_cents("io2", 1000, 66_000, 0), Some(12_500 + 208_000 + 147_200 + 6400));
    }

    #[test]
    fn a_new_type_has_no_price() {
        assert_eq!(monthly_cents("gp9", 100, 0, 0), None);
    }

    #[test]
    fn dollars_are_grouped_in_thousands() {
        assert_eq!([5, 99_999, 100_000, 123_456_789].map(dollars), ["$0.05", "$999.99", "$1,000.00", "$1,234,567.89"]);
    }
}
