"""All that imitates Arm's Vela compiler, so that its users can switch."""
