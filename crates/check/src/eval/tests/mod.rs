mod differential;
mod examples;
mod generator;
