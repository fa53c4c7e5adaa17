//! The waste besides unattached volumes: leftover snapshots and instances, and gp2 volumes.

use std::cmp::Reverse;

use remediator_core::prices::{PriceList, dollars, to_dollars};
use remediator_core::scan::gp2::Gp2Volume;
use remediator_core::scan::instances::Instance;
use remediator_core::scan::snapshots::{Snapshot, total_cents};
use remediator_core::text::{escape_line, pluralize};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

const SNAPSHOT_ADVICE: &str = "Their volumes are gone, and no image, launch template or known backup tool accounts for \
    them. The cost counts each volume's largest snapshot in full, and not the changes between its snapshots. \
    remediator never deletes them: ask their owners first.";
const GP2_ADVICE: &str = "The saving is for a gp3 that is no slower. Change the type where the volume is defined. Terraform ignores \
    that in an ebs_block_device, so there also tag the instance remediator:volume-type:DEVICE=gp3.";

/// That of one account and region. Its rows do not repeat the place, because there can be very many.
#[derive(Default)]
pub struct RegionWaste {
    /// Only with `--org`.
    pub account: Option<String>,
    pub region: String,
    pub snapshots: Vec<Snapshot>,
    pub instances: Vec<Instance>,
    pub gp2: Vec<Gp2Volume>,
}

impl RegionWaste {
    pub fn needs_prices(&self) -> bool {
        !self.snapshots.is_empty() || !self.gp2.is_empty()
    }

    pub fn set_prices(&mut self, prices: &PriceList) {
        self.snapshots.iter_mut().for_each(|snapshot| snapshot.cents = snapshot.max_cents(prices));
        self.gp2.iter_mut().for_each(|volume| volume.cents = volume.saving(prices));
        self.gp2.retain(|volume| volume.cents.is_some());
    }
}

#[derive(Serialize)]
struct Row<'w, T> {
    #[serde(flatten)]
    item: &'w T,
    #[serde(skip_serializing_if = "Option::is_none")]
    account: Option<&'w str>,
    region: &'w str,
}

impl<T> Row<'_, T> {
    fn place(&self) -> String {
        self.account.map_or_else(|| self.region.to_owned(), |account| format!("{account} {}", self.region))
    }
}

/// One kind of waste, for the text and the HTML.
pub struct Section<'w> {
    pub title: &'static str,
    /// A cost, and what it is for.
    pub total: (String, String),
    pub advice: &'static str,
    pub header: [&'static str; 6],
    pub count: usize,
    /// The most expensive first: an id, a place, a text, and two figures before the name.
    pub rows: Box<dyn Iterator<Item = [String; 6]> + 'w>,
}

#[derive(Default)]
pub struct Waste(pub Vec<RegionWaste>);

impl Waste {
    /// Those that have rows. Leftover instances are findings.
    pub fn sections(&self) -> impl Iterator<Item = Section<'_>> {
        let cost = |cents: Option<u64>| cents.map_or_else(|| "no price".to_owned(), dollars);
        let text = |text: Option<&str>| escape_line(text.unwrap_or_default()).into_owned();
        let (snapshots, gp2) = (self.snapshots(), self.gp2());
        let for_snapshots = format!("a month for {}", pluralize(snapshots.len(), "leftover snapshot"));
        let for_gp2 = format!("a month less for {} as gp3", pluralize(gp2.len(), "gp2 volume"));
        let snapshots = Section {
            title: "Leftover snapshots",
            total: (format!("Up to {}", dollars(self.snapshot_cents())), for_snapshots),
            advice: SNAPSHOT_ADVICE,
            header: ["Snapshot", "Location", "Created", "GiB", "At most per month", "Name"],
            count: snapshots.len(),
            rows: Box::new(snapshots.into_iter().map(move |row| {
                let Snapshot { id, name, gib, created_at, cents, .. } = row.item;
                let created = created_at.map(|at| at.strftime("%F").to_string()).unwrap_or_default();
                [id.to_string(), row.place(), created, gib.0.to_string(), cost(*cents), text(name.as_deref())]
            })),
        };
        let gp2 = Section {
            title: "gp2 volumes that cost less as gp3",
            total: (dollars(gp2.iter().filter_map(|row| row.item.cents).sum()), for_gp2),
            advice: GP2_ADVICE,
            header: ["Volume", "Location", "Attached to", "GiB", "Saving per month", "Name"],
            count: gp2.len(),
            rows: Box::new(gp2.into_iter().map(move |row| {
                let Gp2Volume { id, name, gib, instance, device, cents, .. } = row.item;
                let attachment = instance.as_ref().map(|id| format!("{id} {}", text(device.as_deref())));
                let attachment = attachment.unwrap_or_else(|| "nothing".to_owned());
                [id.to_string(), row.place(), attachment, gib.0.to_string(), cost(*cents), text(name.as_deref())]
            })),
        };
        [snapshots, gp2].into_iter().filter(|section| section.count > 0)
    }

    fn snapshot_cents(&self) -> u64 {
        self.0.iter().map(|waste| total_cents(&waste.snapshots)).sum()
    }

    fn snapshots(&self) -> Vec<Row<'_, Snapshot>> {
        self.rows(|waste| &waste.snapshots, |it| (it.cents, it.id.as_str()))
    }

    fn gp2(&self) -> Vec<Row<'_, Gp2Volume>> {
        self.rows(|waste| &waste.gp2, |it| (it.cents, it.id.as_str()))
    }

    fn rows<T>(&self, items: fn(&RegionWaste) -> &[T], cost_and_id: fn(&T) -> (Option<u64>, &str)) -> Vec<Row<'_, T>> {
        let mut rows = Vec::new();
        for waste in &self.0 {
            let (account, region) = (waste.account.as_deref(), waste.region.as_str());
            rows.extend(items(waste).iter().map(|item| Row { item, account, region }));
        }
        rows.sort_unstable_by_key(|row| {
            let (cents, id) = cost_and_id(row.item);
            (Reverse(cents), id)
        });
        rows
    }
}

impl Serialize for Waste {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("leftover_snapshots", &self.snapshots())?;
        map.serialize_entry("leftover_snapshots_max_monthly_usd", &to_dollars(self.snapshot_cents()))?;
        let instances = self.rows(|waste| &waste.instances, |it| (it.cents, it.id.as_str()));
        map.serialize_entry("leftover_instances", &instances)?;
        map.serialize_entry("gp2_volumes", &self.gp2())?;
        map.end()
    }
}
