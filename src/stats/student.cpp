#include "stats/student.hpp"

#include <boost/math/distributions/students_t.hpp>

namespace infermeter {

double student_quantile(double probability, double degrees_of_freedom) {
  namespace policies = boost::math::policies;
  using Policy = policies::policy<policies::promote_double<false>>;
  return boost::math::quantile(
      boost::math::students_t_distribution<double, Policy>(degrees_of_freedom), probability);
}

}  // namespace infermeter
