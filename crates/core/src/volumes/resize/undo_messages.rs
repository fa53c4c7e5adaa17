//! The outcomes of `undo` for a modification.

use super::messages::price_sentence;
use super::spec::ResizeSpec;
use super::state::ResizeState;
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::reason::UNDO_SUPERSEDED;
use crate::text::json_quote;
use crate::volumes::messages::Messages;
use crate::volumes::protection::Protection;
use crate::volumes::reason;

fn size_sentence(spec: &ResizeSpec) -> String {
    match spec.undoes().is_some_and(|undoes| undoes.is_whole) {
        true => String::new(),
        false => format!(" The size stays {}, because EBS cannot shrink a volume.", spec.to),
    }
}

impl Messages<'_> {
    pub(super) fn resize_not_made(&self) -> Outcome {
        self.outcome(reason::NOTHING_TO_UNDO, "This change did not modify the volume.")
    }

    pub(super) fn resize_has_no_undo(&self, spec: &ResizeSpec) -> Outcome {
        let message = format!("Growing {spec} cannot be undone, because EBS cannot shrink a volume.");
        self.outcome(reason::CANNOT_SHRINK, message).with_fix(format!(
            "Remove {} from {}, so that the next volume on that device is not grown too. Then copy the data to a new \
             volume of {}.",
            json_quote(&spec.tag_key()),
            spec.instance,
            spec.from
        ))
    }

    pub(super) fn undo_not_needed(&self) -> Outcome {
        self.outcome(reason::NOTHING_TO_UNDO, "The volume has its earlier type, IOPS and throughput, or is deleted.")
    }

    pub(super) fn undo_must_wait(&self) -> Outcome {
        let message = "Not undone yet, because EBS cannot cancel the volume's modification. That can take hours.";
        self.outcome(reason::VOLUME_BUSY, message).with_fix("Run the command again when it has completed.")
    }

    pub(super) fn undo_superseded(&self, spec: &ResizeSpec) -> Outcome {
        self.outcome(UNDO_SUPERSEDED, "The volume's type, IOPS or throughput has changed again since this change.")
            .with_fix(Fix::from(format!("To change {spec} anyway, run: ")) + self.modify_command(spec))
    }

    pub(super) fn undo_protected(&self, protection: &Protection) -> Outcome {
        self.outcome(reason::MODIFICATION_NOT_ALLOWED, format!("Not undone, because {protection}."))
    }

    pub(super) fn undo_not_allowed(&self, spec: &ResizeSpec, why: &str) -> Outcome {
        self.outcome(reason::MODIFICATION_NOT_ALLOWED, format!("EBS cannot change {spec}: {why}."))
    }

    pub(super) fn undo_intent(&self, spec: &ResizeSpec) -> Outcome {
        let message = format!("Would change {spec}.{}{}", price_sentence(spec), size_sentence(spec));
        self.outcome(reason::VOLUME_MODIFIED, message)
    }

    pub(super) fn undo_started(&self, ResizeState { spec, change, .. }: &ResizeState) -> Outcome {
        let message = format!("AWS has accepted the change of {spec}.{}{}", price_sentence(spec), size_sentence(spec));
        let fix = format!(
            "Correct the device's tags on {}. They are not applied to this volume again until they change, but would \
             be to a new one.",
            spec.instance
        );
        self.outcome(reason::VOLUME_MODIFIED, message).with_fix(fix).with_change(change.clone())
    }
}
