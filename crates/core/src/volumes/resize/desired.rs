//! Matches the tags of an instance's devices to its volumes.

use jiff::Timestamp;

use super::spec::{PerformanceChange, ResizeSpec};
use crate::tags::TagError;
use crate::volumes::device::{Device, DeviceTags};
use crate::volumes::model::{Attachment, Instance, InstanceState, Instances, Volume};
use crate::volumes::performance::{Performance, PerformanceTags};

/// Why a device's tags apply to no volume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeviceTagError {
    InvalidValue(TagError),
    /// The instance has been pending since this time, and the device may still appear.
    InstancePending(Timestamp),
    NoDevice,
    /// The instance has two devices of this name, such as `sdf` and `xvdf`.
    TwoDevices,
}

pub fn device_tag_error(instance: &Instance, device: &Device) -> Option<DeviceTagError> {
    if let Err(error) = DeviceTags::read(&instance.tags, device) {
        return Some(DeviceTagError::InvalidValue(error));
    }
    match matching_devices(instance, device).count() {
        0 => Some(instance.details.pending_since.map_or(DeviceTagError::NoDevice, DeviceTagError::InstancePending)),
        1 => None,
        _ => Some(DeviceTagError::TwoDevices),
    }
}

/// What a device's tags ask for. The size may be the current one, or less.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub spec: ResizeSpec,
    pub tags: PerformanceTags,
}

/// With Multi-Attach, the largest request applies.
pub fn tagged_request(volume: &Volume, instances: &Instances) -> Option<Request> {
    let requested = |attachment: &Attachment| {
        let (instance, name) = (instances.get(attachment.instance.as_ref()?)?, attachment.device.as_ref()?);
        let device = Device::new(name);
        let DeviceTags { size, performance: tags } = DeviceTags::read(&instance.tags, &device).ok()?;
        let is_stable = !attachment.is_detaching && instance.state == InstanceState::Active;
        if !is_stable || (size.is_none() && tags.is_empty()) || matching_devices(instance, &device).count() > 1 {
            return None;
        }
        let (from, to) = (Performance::of(&volume.spec), tags.resolve(&volume.spec));
        let rank = (size.unwrap_or(volume.spec.size), to.iops);
        let spec = ResizeSpec {
            instance: instance.id.clone(),
            device: name.clone(),
            windows: instance.details.windows,
            from: volume.spec.size,
            to: rank.0,
            performance: (from != to).then(|| PerformanceChange::new(from, to, tags.clone())),
        };
        Some((rank, Request { spec, tags }))
    };
    volume.attachments.iter().filter_map(requested).max_by_key(|(rank, _)| *rank).map(|(_, request)| request)
}

pub fn matching_devices<'a>(instance: &'a Instance, device: &'a Device) -> impl Iterator<Item = &'a str> {
    instance.details.devices.iter().map(String::as_str).filter(move |name| Device::new(name) == *device)
}
