/* Corrects a scale's scan where Laplace's method is wrong about the tail where its effects are
 * wide. */
#pragma once

#include "runtime/marginal/scan.h"

/* Leaves the scan as it is if the method is good enough. It moves the climber. */
void scan_correct(marginal *marginal, const peak *peak, scan *scan);
